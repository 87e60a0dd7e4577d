"""Finds plug-ins: the methods and code maps that users write, which model files refer to by name.

A package offers a plug-in through an entry point in the group `jaxtex.<kind>`, where the kind is
`methods` or `code_maps`. A script can instead add a method to `jaxtex.METHODS`, or pass a code map
to `jaxtex.load`.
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
    """Makes `find` look in these mappings first, inside the block. Each keyword is a kind."""
    token = _provided.set(parts)
    try:
        yield
    finally:
        _provided.reset(token)


def installed(kind: str) -> list[str]:
    """The names of the plug-ins of one kind that installed packages offer."""
    return sorted(metadata.entry_points(group=f"jaxtex.{kind}").names)


def find(kind: str, name: str) -> Any:
    """Looks up a plug-in among those passed to `providing`, and then among the installed ones.

    Args:
      kind: the end of the entry point's group, such as "code_maps".
      name: the plug-in's name.

    Returns:
      The object that was provided, or that the entry point names.

    Raises:
      InputError: if there is no such plug-in, or its package cannot be imported.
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
