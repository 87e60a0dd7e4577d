"""Reading a TIFF: which of its pages is the image, and what its tags mean."""

import math
import os
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from jaxtex.errors import InputError
from jaxtex.io.contents import FileContents, Resolution, apply_orientation, known_resolution
from jaxtex.limits import MAX_CHANNELS, check_size

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY)


def read_tiff(path: str | os.PathLike) -> FileContents:
    """Reads the one image in a TIFF and applies its orientation. A stack raises `InputError`."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        check_size(page.imagelength, page.imagewidth, page.samplesperpixel)
        check_size(page.tilelength, page.tilewidth)
        series, *others = tiff.series
        sizes = _axes(series)
        channels = math.prod(sizes.get(axis, 1) for axis in "CS")
        pages = math.prod(sizes.values()) // (sizes["Y"] * sizes["X"] * channels)
        # tifffile takes a page of half the previous size for a level of a pyramid. A real
        # pyramid is tiled, so an untiled level counts as a separate page.
        others += [level for level in series.levels[1:] if not level.keyframe.is_tiled]
        pages += sum(len(other) for other in others if not _is_preview(other))
        if pages > 1:
            raise InputError(f"a multi-page TIFF of {pages} pages; save each as a file of its own")
        check_size(sizes["Y"], sizes["X"], channels)
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise InputError("the file is cut short")
        values = series.asarray().reshape(tuple(sizes.values()))
        values = np.moveaxis(values, [list(sizes).index(axis) for axis in "YX"], (0, 1))
        contents = FileContents(
            values.reshape(sizes["Y"], sizes["X"], channels),
            alpha=page.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)),
            palette=_palette(page),
            photometric=_photometric(page),
            lossy=page.compression in _JPEG,
            resolution=_resolution(tiff),
        )
        return apply_orientation(contents, page.tags.valueof("Orientation"))


def _axes(series: tifffile.TiffPageSeries) -> dict[str, int]:
    """The length of each axis, in order. Keys are Y, X, C or S, or the position of any other."""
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
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG:
        return PHOTOMETRIC.RGB
    if page.photometric > PHOTOMETRIC.SEPARATED:
        space = PHOTOMETRIC(page.photometric).name
        raise InputError(f"the colour space {space} is not supported; save it as RGB")
    return page.photometric


def _palette(page: tifffile.TiffPage) -> np.ndarray | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
    return np.pad(colours.astype(np.uint8), [(0, 0), (0, 1)], constant_values=255)


def _resolution(tiff: tifffile.TiffFile) -> Resolution | None:
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels[@PhysicalSizeX]")
        if pixels is not None and (width := float(pixels.attrib["PhysicalSizeX"])):
            height = float(pixels.get("PhysicalSizeY", 0)) or width
            unit = pixels.get("PhysicalSizeXUnit", "um")
            return known_resolution(1 / width, 1 / height, RESUNIT.NONE, unit)
    page = tiff.pages.first
    if "XResolution" not in page.tags:
        return None
    name = (tiff.imagej_metadata or {}).get("unit")
    return known_resolution(*page.resolution, page.resolutionunit, name and str(name))
