"""The pixel size of a model's training images, in micrometres.

A texture looks like another at a different magnification, so a model is only good near that size.
"""

import math
import numbers
import statistics
from collections.abc import Sequence

from jaxtex.errors import InputError

TOLERANCE = 0.1


def checked(size: object) -> float | None:
    """A pixel size as a float, or None if it is unknown. Anything else raises `InputError`."""
    if size is None:
        return None
    if not (isinstance(size, numbers.Real) and 0 < float(size) < math.inf):
        raise InputError(f"`pixel_size` is a number of micrometres above 0, not {size!r}")
    return float(size)


def differs(size: float | None, trained: float | None) -> bool:
    """Whether both sizes are known, and the first is further than `TOLERANCE` from the second."""
    if size is None or trained is None:
        return False
    return round(abs(size / trained - 1), 6) > TOLERANCE  # Rounding keeps exactly 10% inside.


def common(sizes: Sequence[float]) -> float | None:
    """The median of some sizes, or None if there are none or one of them `differs` from it."""
    median = statistics.median(sizes) if sizes else None
    return None if any(differs(size, median) for size in sizes) else median


def as_text(size: float) -> str:
    """A size with its unit, in letters that any terminal can show."""
    return f"{size:.4g} um"
