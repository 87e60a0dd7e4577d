"""Writing results. Each file is written atomically, and its header names jaxtex as its writer."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from jaxtex.core.ids import label_type
from jaxtex.errors import InputError
from jaxtex.io.atomic import replacing
from jaxtex.io.contents import Resolution
from jaxtex.io.decoding import writing_program
from jaxtex.io.labels import distinct_ids
from jaxtex.plots.colours import class_colours, unpack

_SOFTWARE = "jaxtex"
_CLASSIC_TIFF_BYTES = 2**32 - 2**25


def is_result(path: str | os.PathLike) -> bool:
    """Whether jaxtex wrote this image."""
    return writing_program(path) == _SOFTWARE


def write_labels(
    path: str | os.PathLike,
    labels: Any,
    ids: Sequence[int] | None = None,
    *,
    colour_ids: bool = False,
    resolution: Resolution | None = None,
) -> None:
    """Writes labels as a PNG or a TIFF, so that `read_labels` gives them back.

    Ids up to 255 make a palette image, and up to 65535 a 16-bit one. Others need a TIFF. The file
    is written atomically, and missing folders are created.

    Args:
      path: ends in .png, .tif or .tiff.
      labels: (H, W) whole numbers.
      ids: all of the model's ids, so that a class has one colour in every file. By default, the
        values in `labels`.
      colour_ids: whether the ids are 0xRRGGBB, to be written as those colours.
      resolution: the pixel size, which a TIFF keeps.

    Raises:
      InputError: if the labels are not (H, W) whole numbers, or the format cannot hold them.
      OSError: if the file cannot be written.
    """
    labels = np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "bui":
        raise InputError(f"labels are (H, W) whole numbers, not {labels.shape} of {labels.dtype}")
    if colour_ids:
        write_image(path, unpack(labels), resolution)
        return
    ids = [int(i) for i in (distinct_ids(labels) if ids is None else ids)]
    values = labels.astype(label_type([*ids, labels.min(), labels.max()]), copy=False)
    palette = None
    if values.dtype == np.uint8:
        palette = np.zeros((256, 3), np.uint8)
        palette[ids] = class_colours(ids)
    _write(Path(path), values, palette, resolution)


def write_image(
    path: str | os.PathLike, image: np.ndarray, resolution: Resolution | None = None
) -> None:
    """Writes an image as a PNG (8-bit grey or RGB, or 16-bit grey) or a TIFF (anything)."""
    _write(Path(path), image, None, resolution)


def write_png_or_tiff(stem: Path, image: np.ndarray) -> Path:
    """Writes `<stem>.png` if a PNG can hold the image, or else `<stem>.tif`. Returns the path."""
    image = image[..., 0] if image.shape[2:] == (1,) else image
    path = stem.with_suffix(".png" if _fits_png(image) else ".tif")
    write_image(path, image)
    return path


@contextlib.contextmanager
def probability_writer(
    path: str | os.PathLike,
    shape: tuple[int, ...],
    names: Sequence[str],
    resolution: Resolution | None = None,
) -> Iterator[Callable[[int, int, np.ndarray], None]]:
    """Yields `write(top, left, tile)`, which puts (h, w, K) probabilities into a float32 TIFF.

    The file is an ImageJ stack with a named channel for each class. It is not compressed, so that
    each row has a known place and only one tile is ever in memory. What is not written is 0.
    """
    height, width = shape[:2]
    options = _tiff_options(resolution)
    options["metadata"] |= {"axes": "CYXS", "Labels": list(names)}
    with replacing(path) as temporary:
        start, _ = tifffile.imwrite(  # type: ignore[misc]
            temporary,
            shape=(len(names), height, width, 1),
            dtype="<f4",
            byteorder="<",
            imagej=True,
            truncate=4 * len(names) * height * width > _CLASSIC_TIFF_BYTES,
            returnoffset=True,
            **options,
        )
        with temporary.open("rb+") as file:

            def write(top: int, left: int, tile: np.ndarray) -> None:
                for channel, plane in enumerate(np.moveaxis(tile, -1, 0)):
                    for row, values in enumerate(np.ascontiguousarray(plane, "<f4"), top):
                        file.seek(start + 4 * ((channel * height + row) * width + left))
                        file.write(values)

            yield write


def _write(
    path: Path, values: np.ndarray, palette: np.ndarray | None, resolution: Resolution | None
) -> None:
    if path.suffix.lower() in (".tif", ".tiff"):
        with replacing(path) as temporary:
            _write_tiff(temporary, values, palette, resolution)
    elif path.suffix.lower() == ".png" and _fits_png(values):
        image = Image.fromarray(values)
        if palette is not None:
            image.putpalette(palette.tobytes())
        text = PngImagePlugin.PngInfo()
        text.add_text("Software", _SOFTWARE)
        with replacing(path) as temporary:
            image.save(temporary, pnginfo=text, compress_level=1 if values.ndim == 3 else 6)
    else:
        endings = ".png or .tif" if _fits_png(values) else ".tif"
        raise InputError(f"{path}: these {values.dtype} values need a name that ends in {endings}")


def _fits_png(values: np.ndarray) -> bool:
    """Whether `write_image` can keep these values in a PNG."""
    return (values.dtype, values.shape[2:]) in ((np.uint8, ()), (np.uint8, (3,)), (np.uint16, ()))


def _write_tiff(
    path: Path, values: np.ndarray, palette: np.ndarray | None, resolution: Resolution | None
) -> None:
    options = _tiff_options(resolution)
    if metadata := options.pop("metadata"):
        options["description"] = tifffile.imagej_description(values.shape[:2], **metadata)
    if palette is not None:
        options |= {"photometric": "palette", "colormap": palette.T.astype(np.uint16) * 257}
    else:
        options["photometric"] = "rgb" if values.shape[2:] == (3,) else "minisblack"
        options["planarconfig"] = "contig" if values.ndim == 3 else None
    tifffile.imwrite(path, values, compression="zlib", metadata=None, **options)


def _tiff_options(resolution: Resolution | None) -> dict[str, Any]:
    options: dict[str, Any] = {"software": _SOFTWARE, "metadata": {}}
    if resolution:
        options |= {"resolution": resolution[:2], "resolutionunit": resolution.unit}
    if resolution and resolution.name:
        # ImageJ spells what is not ASCII as \uXXXX.
        unit = "".join(c if " " <= c <= "~" else f"\\u{ord(c):04X}" for c in resolution.name)
        options["metadata"]["unit"] = unit
    return options
