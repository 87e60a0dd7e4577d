"""Class ids as users see them: whole numbers, or colours packed as 0xRRGGBB."""

from collections.abc import Sequence

import numpy as np

UNLABELLED = -1
"""The class index of a pixel that has no label."""


def label_type(ids: Sequence[int], *, colour_ids: bool = False) -> type[np.integer]:
    """The narrowest type that holds the ids, among those that image files have."""
    kinds = (np.int32,) if colour_ids else (np.uint8, np.uint16, np.int32)
    fitting = (k for k in kinds if np.iinfo(k).min <= min(ids) and max(ids) <= np.iinfo(k).max)
    return next(fitting, np.int64)


def id_text(id_: int, colour_ids: bool) -> str:
    """An id as users write it, such as 7 or #ff0000."""
    return f"#{id_:06x}" if colour_ids else str(id_)
