"""The methods by name. Each is imported on first use, so that none pays for another's libraries."""

import pkgutil
from typing import TYPE_CHECKING

from jaxtex.errors import InputError

if TYPE_CHECKING:
    from jaxtex.model import Segmenter

METHODS = {
    "af-plus": "jaxtex.af.plus.method:AFPlus",
    "af": "jaxtex.af.method:AccumulativeFiltering",
    "lbp": "jaxtex.af.method:LocalBinaryPatterns",
    "mdlstm": "jaxtex.mdlstm.method:LSTMSegmenter",
    "haralick-gray": "jaxtex.baselines.haralick:GrayHaralick",
    "haralick-color": "jaxtex.baselines.haralick:ColorHaralick",
}
DEFAULT_METHOD = "af-plus"


def segmenter_class(method: str) -> "type[Segmenter]":
    """The class that implements a method."""
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return pkgutil.resolve_name(METHODS[method])
