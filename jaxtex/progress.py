"""How long jobs report progress without printing anything themselves."""

from collections.abc import Iterable
from typing import Protocol, TypeVar, runtime_checkable

from tqdm.auto import tqdm

T = TypeVar("T")


@runtime_checkable
class Progress(Protocol):
    """Wraps the items of a long loop, as `tqdm` does."""

    def __call__(self, items: Iterable[T], description: str, /) -> Iterable[T]: ...


def silent(items: Iterable[T], description: str, /) -> Iterable[T]:
    """Shows nothing."""
    return items


def bars(items: Iterable[T], description: str, /) -> Iterable[T]:
    """Shows a bar on standard error."""
    return tqdm(items, description, mininterval=0.5)
