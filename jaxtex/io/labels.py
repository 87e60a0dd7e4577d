"""Reading masks and scribbles."""

import dataclasses
import os
from collections.abc import Sequence

import numpy as np

from jaxtex.errors import InputError, naming
from jaxtex.io.contents import FileContents
from jaxtex.io.decoding import decode
from jaxtex.limits import MAX_CLASSES, row_chunks
from jaxtex.plots.colours import pack

_GREY = 0x010101  # Grey level g is the colour id g * _GREY.
_MANY_VALUES = 24  # A mask with more values than this is checked for flat colours.
_NOT_FLAT = (
    "it looks painted over the photo, blurred or once saved as JPEG; "
    "save the labels alone, in flat colours, as PNG or TIFF"
)


@dataclasses.dataclass(frozen=True)
class Mask:
    """A label file.

    Attributes:
      ids: (H, W) whole numbers.
      labelled: (H, W) bool, True at the pixels that have a label. None means that all do.
      colour_ids: whether the ids are colours, as 0xRRGGBB.
      palette: the (N, 4) colours of a palette file.
    """

    ids: np.ndarray
    labelled: np.ndarray | None = None
    colour_ids: bool = False
    palette: np.ndarray | None = None

    def within(self, box: tuple[slice, slice], inside: np.ndarray | None) -> "Mask":
        """Cuts out a box, and leaves what is not `inside` unlabelled."""
        labelled = inside
        if self.labelled is not None:
            labelled = self.labelled[box] & (True if inside is None else inside)
        return dataclasses.replace(self, ids=self.ids[box], labelled=labelled)


def read_labels(path: str | os.PathLike) -> np.ndarray:
    """Reads a mask, scribbles or a label file.

    Args:
      path: an image file in a lossless format, such as PNG or TIFF.

    Returns:
      (H, W) whole numbers: a grey file's values, a palette file's indices, or a colour file's
      colours as 0xRRGGBB. A transparent layer reads as 0 wherever its strokes are not solid.

    Raises:
      InputError: if the file cannot be read, is JPEG-compressed, has values that are not whole
        numbers, or has too many values to be a mask.
    """
    return read_mask(path).ids


def read_mask(path: str | os.PathLike, *, scribbles: bool = False) -> Mask:
    """Reads a label file, and marks which of its pixels are labelled.

    Transparent pixels are unlabelled. With `scribbles`, so are a palette's transparent entries,
    or else the value 0 if the file has no transparency.
    """
    with naming(path):
        contents = decode(path)
        if contents.lossy:
            raise InputError("JPEG compression changes a mask's values; save it as PNG or TIFF")
        mask = _to_mask(contents)
        if mask.colour_ids:
            check_flat(mask)
        else:
            distinct_ids(mask.ids)
    if not scribbles or mask.labelled is not None:
        return mask
    if mask.palette is not None and not mask.palette[distinct_ids(mask.ids), 3].all():
        return dataclasses.replace(mask, labelled=(mask.palette[:, 3] == 255)[mask.ids])
    return dataclasses.replace(mask, labelled=mask.ids != 0)


def distinct_ids(ids: np.ndarray) -> np.ndarray:
    """The sorted values in a mask. More than `MAX_CLASSES` and one for unlabelled is an error."""
    found = np.empty(0, ids.dtype)
    for rows in row_chunks(ids.shape):
        flat = ids[rows].ravel()
        found = np.union1d(found, flat[np.r_[True, flat[1:] != flat[:-1]]])
        if len(found) > MAX_CLASSES + 1:
            raise InputError(f"over {MAX_CLASSES} values, the limit on classes: {_NOT_FLAT}")
    return found


def check_flat(mask: Mask) -> None:
    """Raises `InputError` if a mask looks like a photo or has been blurred.

    Such a file has many values, and most of them seldom occur in neighbouring pixels.
    """
    ids = mask.ids
    values = distinct_ids(ids)
    if len(values) <= _MANY_VALUES:
        return
    counts = np.zeros((2, len(values)), np.int64)
    for rows in row_chunks(ids.shape):
        part = np.searchsorted(values, ids[rows])
        corner = part[1:, 1:]
        in_patch = (corner == part[1:, :-1]) & (corner == part[:-1, 1:])
        counts += [np.bincount(p, minlength=len(values)) for p in (part.ravel(), corner[in_patch])]
    if np.median(counts[1] / counts[0]) < 1 / 3:
        raise InputError(f"{len(values)} values, mostly in specks: {_NOT_FLAT}")


def with_common_ids(masks: Sequence[Mask]) -> list[Mask]:
    """Converts masks so that their ids are all colours, or all plain numbers.

    This matters when only some were saved as RGB. If those hold only greys, they become grey
    levels. Otherwise the other masks become colours.
    """
    coloured = [mask for mask in masks if mask.colour_ids]
    if len(coloured) in (0, len(masks)):
        return list(masks)
    if any((distinct_ids(mask.ids) % _GREY).any() for mask in coloured):
        return [mask if mask.colour_ids else _as_colours(mask) for mask in masks]
    return [Mask(m.ids // _GREY, m.labelled) if m.colour_ids else m for m in masks]


def _as_colours(mask: Mask) -> Mask:
    if mask.palette is None:
        return Mask(mask.ids.astype(np.int32) * _GREY, mask.labelled, colour_ids=True)
    return Mask(pack(mask.palette[:, :3])[mask.ids], mask.labelled, colour_ids=True)


def _to_mask(contents: FileContents) -> Mask:
    """Turns a file's pixel values into ids, and its transparency into unlabelled pixels."""
    values = contents.values[..., :-1] if contents.alpha else contents.values
    colour_ids = values.shape[2] == 3
    if colour_ids and values.dtype in (np.uint8, np.uint16):
        ids = pack(values if values.dtype == np.uint8 else _to_8_bits(values))
    elif values.shape[2] == 1:
        ids = _whole_numbers(values[..., 0])
    else:
        raise InputError(
            f"{values.shape[2]} channels of {values.dtype}, but a mask has one, or is RGB"
        )
    if not contents.alpha or contents.values[..., -1].all():
        return Mask(ids, None, colour_ids, contents.palette)
    labelled = _solid_pixels(ids, contents.values[..., -1])
    return Mask(ids * labelled, labelled, colour_ids)


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    return (values >> 8 if values.max() > 255 else values).astype(np.uint8)


def _whole_numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype.itemsize <= 2 and values.dtype.kind != "f":
        return np.ascontiguousarray(values)
    with np.errstate(invalid="ignore"):
        ids = values.astype(np.int32)
    if (wrong := ids != values).any():
        value = values.flat[wrong.argmax()]
        raise InputError(f"a mask holds whole numbers that fit 32 bits, but this has {value}")
    return ids


def _solid_pixels(ids: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The pixels of a transparent layer that show a stroke's own colour."""
    solid = (alpha == alpha.max()) & (alpha > 0)
    if solid.sum() == np.count_nonzero(alpha):
        return solid
    # A stroke's soft edge is opaque where it lies over another stroke, but its colour is a blend.
    # So opaque pixels whose opaque neighbour has another colour are dropped too.
    pure = solid.copy()
    for first, second in (np.s_[1:, :], np.s_[:-1, :]), (np.s_[:, 1:], np.s_[:, :-1]):
        clash = solid[first] & solid[second] & (ids[first] != ids[second])
        pure[first] &= ~clash
        pure[second] &= ~clash
    return pure
