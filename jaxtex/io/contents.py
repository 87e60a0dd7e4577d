"""What an image file holds, before it is read as a picture or as a mask."""

import dataclasses
from typing import NamedTuple

import numpy as np
from tifffile import RESUNIT


class Resolution(NamedTuple):
    """Pixels per unit, across and down. `unit` is TIFF's code; `name` is ImageJ's, for any unit."""

    across: float
    down: float
    unit: int = RESUNIT.NONE
    name: str | None = None


@dataclasses.dataclass(frozen=True)
class FileContents:
    """A file's samples, and what its header says of them.

    Attributes:
      values: (H, W, C) samples, or palette indices.
      alpha: whether the last channel is marked as opacity.
      palette: (N, 4) RGBA colours, if the values are indices.
      photometric: how a TIFF's values turn into light.
      lossy: whether the file is JPEG-compressed.
      resolution: the pixel size, if the file gives one.
    """

    values: np.ndarray
    alpha: bool = False
    palette: np.ndarray | None = None
    photometric: int | None = None
    lossy: bool = False
    resolution: Resolution | None = None


def upright(contents: FileContents, orientation: int | None) -> FileContents:
    """Applies an EXIF orientation."""
    values, resolution = contents.values, contents.resolution
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
        if resolution:
            resolution = resolution._replace(across=resolution.down, down=resolution.across)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return dataclasses.replace(contents, values=values, resolution=resolution)


def known_resolution(
    across: float, down: float, unit: int, name: str | None = None
) -> Resolution | None:
    """Leaves out what a TIFF cannot hold: programs write 0 or NaN for an unknown size."""
    usable = 0 < across < 2**32 and 0 < down < 2**32 and unit in tuple(RESUNIT)
    return Resolution(across, down, unit, name) if usable else None
