"""What an image file holds, before it is read as a picture or as a mask."""

import dataclasses
import math
import re
from typing import NamedTuple

import numpy as np
from tifffile import RESUNIT

# The length of each unit in micrometres. The inch is absent, since it marks a print resolution.
_UNIT_CODES = {RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1.0}
_UNIT_NAMES = {
    name: length
    for length, names in {
        1e-6: ("pm", "picometer"),
        1e-4: ("\N{LATIN SMALL LETTER A WITH RING ABOVE}", "angstrom"),
        1e-3: ("nm", "nanometer"),
        1.0: ("um", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer"),
        1e3: ("mm", "millimeter"),
        1e4: ("cm", "centimeter"),
        1e6: ("m", "meter"),
        1e9: ("km", "kilometer"),
    }.items()
    for name in names
}
_USUAL_DPI = 72, 96, 150, 300, 600  # Some programs write these in pixels per centimetre.


class Resolution(NamedTuple):
    """The pixel size that a file gives.

    Attributes:
      across: pixels per unit along a row.
      down: pixels per unit along a column.
      unit: TIFF's code for the unit, such as inch or centimetre.
      name: the unit as ImageJ or OME writes it, such as "um", for units that TIFF has no code for.
    """

    across: float
    down: float
    unit: int = RESUNIT.NONE
    name: str | None = None

    @property
    def micrometres(self) -> float | None:
        """The side of a square of a pixel's area, or None if the file gives no real length."""
        per_unit = math.sqrt(self.across * self.down)
        if self.name:
            length = _UNIT_NAMES.get(_plain_unit(self.name))
        elif self.unit == RESUNIT.CENTIMETER and round(2.54 * per_unit, 1) in _USUAL_DPI:
            length = None
        else:
            length = _UNIT_CODES.get(RESUNIT(self.unit))
        return length and length / per_unit


def _plain_unit(name: str) -> str:
    """A unit's name in lower case, in the singular, and with ImageJ's escapes spelled out."""
    name = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), name)
    return name.strip().casefold().removesuffix("s").replace("metre", "meter")


@dataclasses.dataclass(frozen=True)
class FileContents:
    """A file's pixel values, and what its header says about them.

    Attributes:
      values: (H, W, C) pixel values, or palette indices.
      alpha: whether the last channel is marked as opacity.
      palette: (N, 4) RGBA colours, if the values are indices.
      photometric: a TIFF's colour model, such as RGB, CMYK or white-is-zero. None for other files.
      lossy: whether the file is JPEG-compressed.
      resolution: the pixel size, if the file gives one.
    """

    values: np.ndarray
    alpha: bool = False
    palette: np.ndarray | None = None
    photometric: int | None = None
    lossy: bool = False
    resolution: Resolution | None = None


def apply_orientation(contents: FileContents, orientation: int | None) -> FileContents:
    """Rotates and mirrors the pixels as an EXIF orientation (1..8) says they should be shown."""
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
    """A `Resolution`, or None if the values cannot be written to a TIFF.

    That is how an unknown pixel size is dropped: programs write it as 0 or NaN.
    """
    usable = 0 < across < 2**32 and 0 < down < 2**32 and unit in tuple(RESUNIT)
    return Resolution(across, down, unit, name) if usable else None
