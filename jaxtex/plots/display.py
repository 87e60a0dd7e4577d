"""Any image as 8-bit RGB, for people to look at."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8

from jaxtex.limits import row_chunks
from jaxtex.plots.colours import colourise


def display_range(image: np.ndarray) -> tuple[float, float]:
    """The values to show as black and white.

    They are 0 and 255 for an 8-bit image, and the 0.1 and 99.9 percentiles for any other.
    """
    if image.dtype == np.uint8:
        return 0, 255
    step = max(1, min(image.shape[:2]) // 512)
    low, high = np.percentile(image[::step, ::step].astype(np.float32), (0.1, 99.9))
    return float(low), float(high if high > low else low + 1)


def to_rgb8(image: np.ndarray, low: float, high: float) -> UInt8[np.ndarray, "H W 3"]:
    """Converts an image to 8-bit RGB, with `low` as black and `high` as white.

    An image that does not have three channels is shown in grey, as the mean of its channels.
    """
    values = np.atleast_3d(image).astype(np.float32)
    if values.shape[-1] != 3:
        values = values.mean(-1, keepdims=True)
    shown = np.round((values - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
    return np.broadcast_to(shown, (*shown.shape[:2], 3))


def overlay(
    image: np.ndarray, labels: np.ndarray, ids: Sequence[int], *, colour_ids: bool = False
) -> np.ndarray:
    """The image as 8-bit RGB, tinted with its classes' colours."""
    low, high = display_range(image)
    tinted = np.empty((*labels.shape, 3), np.uint8)
    for rows in row_chunks(labels.shape):
        colours = colourise(labels[rows], ids, colour_ids=colour_ids)
        tinted[rows] = to_rgb8(image[rows], low, high) // 2 + colours // 2
    return tinted
