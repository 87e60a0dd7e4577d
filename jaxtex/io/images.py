"""Reading pictures."""

import os

import numpy as np
from tifffile import PHOTOMETRIC

from jaxtex.errors import naming
from jaxtex.io.contents import FileContents, Resolution
from jaxtex.io.decoding import decode
from jaxtex.limits import row_chunks


def read_image(path: str | os.PathLike) -> np.ndarray:
    """Reads an image, with the type and the values that the file holds.

    The file's orientation is applied. Palette and CMYK images become RGB, and opacity is dropped.

    Args:
      path: a PNG, TIFF, JPEG, BMP, GIF, PNM or WebP file.

    Returns:
      (H, W) for one channel, and otherwise (H, W, C). The values are not rescaled.

    Raises:
      InputError: if the file is missing or damaged, holds a stack, or is past `jaxtex.limits`.
    """
    return read_with_resolution(path)[0]


def read_with_resolution(path: str | os.PathLike) -> tuple[np.ndarray, Resolution | None]:
    """Reads an image as `read_image` does, and its pixel size."""
    with naming(path):
        contents = decode(path)
    image = _pixels(contents)
    image = image[..., 0] if image.shape[2] == 1 else image
    return np.ascontiguousarray(image), contents.resolution


def _pixels(contents: FileContents) -> np.ndarray:
    """The (H, W, C) pixels, with palettes, CMYK and white-is-zero converted and no opacity."""
    values = contents.values
    if contents.palette is not None:
        return contents.palette[:, :3][values[..., 0]]
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    # Libraries mark the fourth channel of any TIFF as opacity, even when it is data. So a TIFF's
    # is dropped only if it is opaque everywhere.
    if contents.alpha and (contents.photometric is None or (values[..., -1] == full).all()):
        values = values[..., :-1]
    if contents.photometric == PHOTOMETRIC.MINISWHITE and values.dtype.kind == "u":
        return full - values
    if contents.photometric == PHOTOMETRIC.SEPARATED and values.shape[2] == 4:
        rgb = np.empty((*values.shape[:2], 3), values.dtype)
        for rows in row_chunks(values.shape):
            reflected = full - values[rows].astype(np.float32)
            rgb[rows] = reflected[..., :3] * reflected[..., 3:] / full + (0.5 if full > 1 else 0)
        return rgb
    return values
