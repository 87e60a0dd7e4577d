"""The one place where image files are decoded.

TIFFs go through tifffile and PNGs through imagecodecs, since Pillow cuts 16-bit colour to 8 bits.
Pillow reads the other formats. Every size is checked from the header, before any pixel is decoded.
"""

import dataclasses
import math
import os
import threading
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from jaxtex.errors import InputError
from jaxtex.limits import MAX_CHANNELS, check_size

_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP")
_JPEG_IN_TIFF = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY)
_PILLOW_LIMIT = threading.Lock()


class Resolution(NamedTuple):
    """Pixels per unit, across and down. `unit` is TIFF's code; `name` is ImageJ's, for any unit."""

    across: float
    down: float
    unit: int = RESUNIT.NONE
    name: str | None = None


@dataclasses.dataclass(frozen=True)
class Stored:
    """What a file holds, turned upright.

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


def decode(path: str | os.PathLike) -> Stored:
    """Reads a file. Whatever is wrong with it raises an `InputError`."""
    try:
        stored, orientation = _read_tiff(path) if _is_tiff(path) else _read_other(path)
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError("not a PNG, TIFF, JPEG, BMP, GIF, PNM or WebP image") from error
    except MemoryError as error:
        raise InputError("there is not enough memory to read it") from error
    except Exception as error:  # Decoders raise nearly every type on a damaged file.
        raise InputError(getattr(error, "strerror", None) or f"cannot decode: {error}") from error
    values = stored.values
    if values.dtype == bool:
        values = values * np.uint8(1 if stored.palette is not None else 255)
    if values.dtype.kind not in "uif" or not values.size:
        raise InputError(f"cannot use {values.size} values of type {values.dtype}")
    return _upright(dataclasses.replace(stored, values=np.atleast_3d(values)), orientation)


def software(path: str | os.PathLike) -> str | None:
    """The program that wrote a TIFF or a PNG, if its header can be read and says so."""
    try:
        if _is_tiff(path):
            with tifffile.TiffFile(path) as tiff:
                return tiff.pages.first.software
        with _open(path) as image:
            return image.info.get("Software")
    except Exception:
        return None


def _is_tiff(path: str | os.PathLike) -> bool:
    with Path(path).open("rb") as file:
        return file.read(2) in (b"II", b"MM")


def _upright(stored: Stored, orientation: int | None) -> Stored:
    """Applies an EXIF orientation."""
    values, resolution = stored.values, stored.resolution
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
        if resolution:
            resolution = resolution._replace(across=resolution.down, down=resolution.across)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return dataclasses.replace(stored, values=values, resolution=resolution)


def _open(path: str | os.PathLike) -> ImageFile.ImageFile:
    """Reads a header with Pillow's global size limit lifted, since ours takes its place."""
    with _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=_PILLOW_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _read_other(path: str | os.PathLike) -> tuple[Stored, int | None]:
    with _open(path) as image:
        check_size(image.height, image.width)
        lossy = image.format in ("JPEG", "MPO")
        # A phone photo's further frames are previews and depth maps.
        if not lossy and getattr(image, "is_animated", False):
            raise InputError("holds several frames; save each as a file of its own")
        # The PNG plugin's own `getexif` would decode the whole image.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        palette = None
        if image.mode == "P":
            values = np.array(image)
            image.apply_transparency()
            colours = np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)
            palette = np.pad(colours, [(0, 256 - len(colours)), (0, 0)])
        elif image.format == "PNG":
            values = imagecodecs.png_decode(Path(path).read_bytes())
        elif image.format == "PPM" and image.mode == "RGB" and _deep_ppm(image):
            raise InputError("16-bit colour PPM is not supported; save it as PNG or TIFF")
        else:
            values = np.array(image.convert("RGB") if image.mode == "CMYK" else image)
            values = values.astype(np.uint16) if image.mode == "I" else values
        dpi = image.info.get("dpi", (0, 0))
    resolution = _resolution(float(dpi[0]), float(dpi[1]), RESUNIT.INCH)
    alpha = values.ndim == 3 and values.shape[2] in (2, 4)
    return Stored(values, alpha, palette, lossy=lossy, resolution=resolution), orientation


def _deep_ppm(image: ImageFile.ImageFile) -> bool:
    arguments = image.tile[0].args
    return isinstance(arguments, tuple) and arguments[-1] > 255


def _read_tiff(path: str | os.PathLike) -> tuple[Stored, int | None]:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        check_size(page.imagelength, page.imagewidth, page.samplesperpixel)
        check_size(page.tilelength, page.tilewidth)
        series, *others = tiff.series
        sizes = _axes(series)
        channels = math.prod(sizes.get(axis, 1) for axis in "CS")
        pages = math.prod(sizes.values()) // (sizes["Y"] * sizes["X"] * channels)
        # A slide's pyramid is tiled; a plain page may be half of the last one by chance.
        others += [level for level in series.levels[1:] if not level.keyframe.is_tiled]
        pages += sum(len(other) for other in others if not _is_preview(other))
        if pages > 1:
            raise InputError(f"a multi-page TIFF of {pages} pages; save each as a file of its own")
        check_size(sizes["Y"], sizes["X"], channels)
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise InputError("the file is cut short")
        values = series.asarray().reshape(tuple(sizes.values()))
        values = np.moveaxis(values, [list(sizes).index(axis) for axis in "YX"], (0, 1))
        stored = Stored(
            values.reshape(sizes["Y"], sizes["X"], channels),
            alpha=page.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)),
            palette=_tiff_palette(page),
            photometric=_photometric(page),
            lossy=page.compression in _JPEG_IN_TIFF,
            resolution=_tiff_resolution(tiff),
        )
        return stored, page.tags.valueof("Orientation")


def _axes(series: tifffile.TiffPageSeries) -> dict[str, int]:
    """The length of each axis, in order, by tifffile's letters; others go by their position."""
    shape, axes = series.shape, series.axes
    # tifffile stores a plain (H, W, C) array as H pages of W x C, unless C is 3 or 4.
    if axes == "QYX" and shape[2] <= MAX_CHANNELS and shape[2] < min(shape[:2]):
        axes = "YXC"
    return {
        a if a in "YXCS" else str(i): n for i, (a, n) in enumerate(zip(axes, shape, strict=True))
    }


def _is_preview(series: tifffile.TiffPageSeries) -> bool:
    page = series.keyframe
    return page.is_reduced or page.is_subifd or series.name in ("Thumbnail", "Label", "Macro")


def _photometric(page: tifffile.TiffPage) -> int:
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG_IN_TIFF:
        return PHOTOMETRIC.RGB
    if page.photometric > PHOTOMETRIC.SEPARATED:
        space = PHOTOMETRIC(page.photometric).name
        raise InputError(f"the colour space {space} is not supported; save it as RGB")
    return page.photometric


def _tiff_palette(page: tifffile.TiffPage) -> np.ndarray | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
    return np.pad(colours.astype(np.uint8), [(0, 0), (0, 1)], constant_values=255)


def _tiff_resolution(tiff: tifffile.TiffFile) -> Resolution | None:
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels[@PhysicalSizeX]")
        if pixels is not None and (width := float(pixels.attrib["PhysicalSizeX"])):
            height = float(pixels.get("PhysicalSizeY", 0)) or width
            unit = pixels.get("PhysicalSizeXUnit", "um")
            return _resolution(1 / width, 1 / height, RESUNIT.NONE, unit)
    page = tiff.pages.first
    if "XResolution" not in page.tags:
        return None
    name = (tiff.imagej_metadata or {}).get("unit")
    return _resolution(*page.resolution, page.resolutionunit, name and str(name))


def _resolution(
    across: float, down: float, unit: int, name: str | None = None
) -> Resolution | None:
    """Leaves out what a TIFF cannot hold: programs write 0 or NaN for an unknown size."""
    usable = 0 < across < 2**32 and 0 < down < 2**32 and unit in tuple(RESUNIT)
    return Resolution(across, down, unit, name) if usable else None
