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

_GREY = 0x010101
_MANY_VALUES = 24
_NOT_FLAT = (
    "it looks painted over the photo, blurred or once saved as JPEG; "
    "save the labels alone, in flat colours, as PNG or TIFF"
)


@dataclasses.dataclass(frozen=True)
class Mask:
    """A label file.

    Attributes:
      ids: (H, W) whole numbers.
      labelled: (H, W), where the ids count. None stands for everywhere.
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
    """Reads a mask as (H, W) whole numbers.

    They are a grey file's values, a palette file's indices, or a colour file's colours as
    0xRRGGBB. A transparent layer reads as 0 wherever its strokes are not solid. A JPEG, or a file
    with too many values to be a mask, raises `InputError`.
    """
    return read_mask(path).ids


def read_mask(path: str | os.PathLike, *, scribbles: bool = False) -> Mask:
    """Reads a label file. In `scribbles`, 0 is unlabelled, unless transparency does that job."""
    with naming(path):
        contents = decode(path)
        if contents.lossy:
            raise InputError("JPEG compression changes a mask's values; save it as PNG or TIFF")
        mask = _interpret(contents)
        if mask.colour_ids:
            check_flat(mask)
        else:
            distinct(mask.ids)
    if not scribbles or mask.labelled is not None:
        return mask
    if mask.palette is not None and not mask.palette[distinct(mask.ids), 3].all():
        return dataclasses.replace(mask, labelled=(mask.palette[:, 3] == 255)[mask.ids])
    return dataclasses.replace(mask, labelled=mask.ids != 0)


def distinct(ids: np.ndarray) -> np.ndarray:
    """The values in a mask. Stops as soon as they are more than the classes and an unlabelled."""
    found = np.empty(0, ids.dtype)
    for rows in row_chunks(ids.shape):
        flat = ids[rows].ravel()
        found = np.union1d(found, flat[np.r_[True, flat[1:] != flat[:-1]]])
        if len(found) > MAX_CLASSES + 1:
            raise InputError(f"over {MAX_CLASSES} values, the limit on classes: {_NOT_FLAT}")
    return found


def check_flat(mask: Mask) -> None:
    """Refuses a photo or a blurred mask: it has many values, and most never form a patch."""
    ids = mask.ids
    values = distinct(ids)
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
    """Gives one kind of id to masks of which only some were saved as RGB."""
    coloured = [mask for mask in masks if mask.colour_ids]
    if len(coloured) in (0, len(masks)):
        return list(masks)
    if any((distinct(mask.ids) % _GREY).any() for mask in coloured):
        return [mask if mask.colour_ids else _as_colours(mask) for mask in masks]
    return [Mask(m.ids // _GREY, m.labelled) if m.colour_ids else m for m in masks]


def _as_colours(mask: Mask) -> Mask:
    if mask.palette is None:
        return Mask(mask.ids.astype(np.int32) * _GREY, mask.labelled, colour_ids=True)
    return Mask(pack(mask.palette[:, :3])[mask.ids], mask.labelled, colour_ids=True)


def _interpret(contents: FileContents) -> Mask:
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
    labelled = _solid(ids, contents.values[..., -1])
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


def _solid(ids: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The pixels of a transparent layer that show a stroke's own colour."""
    solid = (alpha == alpha.max()) & (alpha > 0)
    if solid.sum() == np.count_nonzero(alpha):
        return solid
    # Where a soft edge lies over another stroke, it is opaque, in a blend of their colours.
    pure = solid.copy()
    for first, second in (np.s_[1:, :], np.s_[:-1, :]), (np.s_[:, 1:], np.s_[:, :-1]):
        clash = solid[first] & solid[second] & (ids[first] != ids[second])
        pure[first] &= ~clash
        pure[second] &= ~clash
    return pure
