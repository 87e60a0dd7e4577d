"""Finds the parts that users write themselves, by the names that model files hold.

A package offers a part through an entry point in the group `jaxtex.<kind>`, such as
`jaxtex.methods` or `jaxtex.code_maps`. A script can hand one to `jaxtex.load` instead.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any

from jaxtex.errors import InputError

_provided: contextvars.ContextVar[Mapping[str, Mapping[str, Any]]] = contextvars.ContextVar("parts")


@contextlib.contextmanager
def providing(**parts: Mapping[str, Any]) -> Iterator[None]:
    """Inside the block, `find` looks in these mappings first. Each keyword is a kind of part."""
    token = _provided.set(parts)
    try:
        yield
    finally:
        _provided.reset(token)


def installed(kind: str) -> list[str]:
    """The names of the parts of one kind that installed packages offer."""
    return sorted(metadata.entry_points(group=f"jaxtex.{kind}").names)


def find(kind: str, name: str) -> Any:
    """A part that was provided or is installed.

    Args:
      kind: the end of the entry point's group, such as "code_maps".
      name: the part's name.

    Returns:
      The object that was provided, or that the entry point names.

    Raises:
      InputError: if there is no such part, or its package cannot be imported.
    """
    if name in (provided := _provided.get({}).get(kind, {})):
        return provided[name]
    for entry in metadata.entry_points(group=f"jaxtex.{kind}", name=name):
        try:
            return entry.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"cannot import {entry.value}, which is {name!r}: {error}") from error
    raise InputError(
        f"no installed package has {name!r} among its jaxtex.{kind} entry points; install the one "
        f"that does, or open the model with load(path, {kind}={{{name!r}: ...}})"
    )
