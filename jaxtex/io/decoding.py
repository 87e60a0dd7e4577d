"""The one place where image files are decoded.

TIFFs go through tifffile and PNGs through imagecodecs, since Pillow cuts 16-bit colour to 8 bits.
Pillow reads the other formats. Every size is checked from the header, before any pixel is decoded.
"""

import dataclasses
import os
import threading
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from jaxtex.errors import InputError
from jaxtex.io.contents import FileContents, apply_orientation, known_resolution
from jaxtex.io.tiff import read_tiff
from jaxtex.limits import check_size

_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP")
_PILLOW_LIMIT = threading.Lock()


def decode(path: str | os.PathLike) -> FileContents:
    """Decodes a file and applies its orientation. Any fault in the file raises `InputError`."""
    try:
        contents = read_tiff(path) if _is_tiff(path) else _read_non_tiff(path)
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError("not a PNG, TIFF, JPEG, BMP, GIF, PNM or WebP image") from error
    except MemoryError as error:
        raise InputError("there is not enough memory to read it") from error
    except Exception as error:  # On a damaged file, decoders raise all kinds of exception.
        raise InputError(getattr(error, "strerror", None) or f"cannot decode: {error}") from error
    values = contents.values
    if values.dtype == bool:
        values = values * np.uint8(1 if contents.palette is not None else 255)
    if values.dtype.kind not in "uif" or not values.size:
        raise InputError(f"cannot use {values.size} values of type {values.dtype}")
    return dataclasses.replace(contents, values=np.atleast_3d(values))


def writing_program(path: str | os.PathLike) -> str | None:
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


def _open(path: str | os.PathLike) -> ImageFile.ImageFile:
    """Opens a file without decoding it. Pillow's size limit is lifted, as we check our own."""
    with _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=_PILLOW_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _read_non_tiff(path: str | os.PathLike) -> FileContents:
    with _open(path) as image:
        check_size(image.height, image.width)
        lossy = image.format in ("JPEG", "MPO")
        # A JPEG may have extra frames: those of a phone's photo are previews and depth maps.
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
        elif image.format == "PPM" and image.mode == "RGB" and _is_16_bit_ppm(image):
            raise InputError("16-bit colour PPM is not supported; save it as PNG or TIFF")
        else:
            values = np.array(image.convert("RGB") if image.mode == "CMYK" else image)
            values = values.astype(np.uint16) if image.mode == "I" else values
        dpi = image.info.get("dpi", (0, 0))
    resolution = known_resolution(float(dpi[0]), float(dpi[1]), tifffile.RESUNIT.INCH)
    alpha = values.ndim == 3 and values.shape[2] in (2, 4)
    return apply_orientation(
        FileContents(values, alpha, palette, lossy=lossy, resolution=resolution), orientation
    )


def _is_16_bit_ppm(image: ImageFile.ImageFile) -> bool:
    """Whether a PPM file has more than 8 bits per channel."""
    arguments = image.tile[0].args
    return isinstance(arguments, tuple) and arguments[-1] > 255
