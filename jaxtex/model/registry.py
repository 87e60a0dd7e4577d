"""The methods by name. Each is imported on first use, so that only its own libraries are loaded."""

import os
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin, get_type_hints

from jaxtex.core import plugins
from jaxtex.errors import InputError

if TYPE_CHECKING:
    from jaxtex.core.segmenter import Segmenter

METHODS: "dict[str, str | type[Segmenter]]" = {
    "af-plus": "jaxtex.af_plus.method:AFPlus",
    "af": "jaxtex.af.method:AccumulativeFiltering",
    "lbp": "jaxtex.af.method:LocalBinaryPatterns",
    "mdlstm": "jaxtex.mdlstm.method:LSTMSegmenter",
    "haralick-gray": "jaxtex.baselines.haralick:GrayHaralick",
    "haralick-color": "jaxtex.baselines.haralick:ColorHaralick",
}
"""Each method's class, or where to import it from. A script may add a class of its own."""

DEFAULT_METHOD = "af-plus"

_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "True or False", str: "a word"}


def method_names() -> list[str]:
    """The names in `METHODS`, then those that installed packages add through entry points."""
    return list(dict.fromkeys([*METHODS, *plugins.installed("methods")]))


def segmenter_class(method: str) -> "type[Segmenter]":
    """The class that implements a method. An unknown name raises `InputError`."""
    from jaxtex.core.segmenter import Segmenter  # It loads JAX, which `--help` must not wait for.

    if method not in METHODS and method not in (names := method_names()):
        raise InputError(
            f"there is no method {method!r}; choose from {', '.join(names)}, "
            "or install the package that adds it"
        )
    entry = METHODS[method] if method in METHODS else plugins.find("methods", method)
    found = pkgutil.resolve_name(entry) if isinstance(entry, str) else entry
    if not (isinstance(found, type) and issubclass(found, Segmenter)):
        raise InputError(f"the method {method!r} is {found!r}, not a subclass of jaxtex.Segmenter")
    return found


def setting_types(method: str) -> dict[str, Any]:
    """The annotation of each of a method's settings, by name."""
    return get_type_hints(segmenter_class(method).Settings)


def checked_settings(method: str, settings: Mapping[str, object]) -> object:
    """The method's `Settings`. Refuses an unknown name, a wrong type and a value out of range."""
    hints = setting_types(method)
    for key in settings:
        if key not in hints:
            raise InputError(f"{method} has no setting {key!r}; it has {', '.join(hints)}")
    checked = {key: _checked(key, value, hints[key]) for key, value in settings.items()}
    return segmenter_class(method).Settings(**checked)


def _checked(key: str, value: object, hint: Any) -> object:
    """One setting's value. Where a list of names is wanted, a single one becomes a list of one."""
    kinds = _alternatives(hint)
    if value is None and NoneType in kinds:
        return value
    if get_origin(kinds[0]) is Sequence and str in _alternatives(get_args(kinds[0])[0]):
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        items = tuple(value) if is_list else (value,)  # type: ignore[arg-type]
        if any(_is_wrong_builtin(item, (str,)) for item in items):
            raise InputError(f"{key} takes a name or a list of names, not {value!r}")
        return items
    kinds += (int,) if float in kinds else ()
    if kinds[0] in _TYPE_NAMES and _is_wrong_builtin(value, kinds):
        wanted = "a name or a path" if os.PathLike in kinds else _TYPE_NAMES[kinds[0]]
        raise InputError(f"{key} takes {wanted}, not {value!r}")
    return value


def _alternatives(hint: Any) -> tuple:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _is_wrong_builtin(value: object, kinds: tuple) -> bool:
    """Only Python's own types are judged, so that NumPy's numbers and paths pass."""
    return type(value).__module__ == "builtins" and type(value) not in kinds
