"""The one exception that jaxtex raises for a user's mistake."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """Input that jaxtex cannot use. The message is one line that says why."""


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Puts the name of a file or an image before any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
