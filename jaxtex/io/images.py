"""Reading pictures."""

import os

import numpy as np
from tifffile import PHOTOMETRIC

from jaxtex.errors import naming
from jaxtex.io.contents import FileContents, Resolution
from jaxtex.io.decoding import decode
from jaxtex.limits import row_chunks


def read_image(path: str | os.PathLike) -> np.ndarray:
    """Reads an image as (H, W) or (H, W, C), upright, with its type and values as stored.

    Palette and CMYK images become RGB, and opacity is dropped. A TIFF that holds a stack, a
    damaged file, or one past `jaxtex.limits` raises `InputError`.
    """
    return read_with_resolution(path)[0]


def read_with_resolution(path: str | os.PathLike) -> tuple[np.ndarray, Resolution | None]:
    """Reads an image as `read_image` does, and its pixel size."""
    with naming(path):
        contents = decode(path)
    image = _light(contents)
    return np.ascontiguousarray(
        image[..., 0] if image.shape[2] == 1 else image
    ), contents.resolution


def _light(contents: FileContents) -> np.ndarray:
    values = contents.values
    if contents.palette is not None:
        return contents.palette[:, :3][values[..., 0]]
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    # Libraries mark the fourth channel of any TIFF as opacity, so there it may well be data.
    if contents.alpha and (contents.photometric is None or (values[..., -1] == full).all()):
        values = values[..., :-1]
    if contents.photometric == PHOTOMETRIC.MINISWHITE and values.dtype.kind == "u":
        return full - values
    if contents.photometric == PHOTOMETRIC.SEPARATED and values.shape[2] == 4:
        rgb = np.empty((*values.shape[:2], 3), values.dtype)
        for rows in row_chunks(values.shape):
            paper = full - values[rows].astype(np.float32)
            rgb[rows] = paper[..., :3] * paper[..., 3:] / full + (0.5 if full > 1 else 0)
        return rgb
    return values
