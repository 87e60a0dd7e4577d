"""The methods by name. Each is imported on first use, so that only its own libraries are loaded."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, get_args, get_type_hints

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


def checked_settings(method: str, settings: Mapping[str, object]) -> object:
    """The method's `Settings`. Refuses an unknown name, a wrong type and a value out of range."""
    build = segmenter_class(method).Settings
    hints = get_type_hints(build)
    for key, value in settings.items():
        if key not in hints:
            raise InputError(f"{method} has no setting {key!r}; it has {', '.join(hints)}")
        kinds = get_args(hints[key]) or (hints[key],)
        kinds += (int,) if float in kinds else ()
        if (
            kinds[0] in _TYPE_NAMES
            and type(value).__module__ == "builtins"
            and type(value) not in kinds
        ):
            raise InputError(f"{key} takes {_TYPE_NAMES[kinds[0]]}, not {value!r}")
    return build(**settings)
