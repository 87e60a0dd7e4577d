"""One colour for each class, the same in label files, overlays and plots."""

import colorsys
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, Integer, UInt8

# Classes after the first seven step round the hue circle by the golden ratio, which keeps their
# hues far apart. Every eight classes take the next (saturation, value) of `_TONES`.
_GOLDEN = (5**0.5 - 1) / 2
_TONES = ((0.85, 0.95), (0.45, 1.0), (0.9, 0.55))
# Okabe and Ito's colours, which people with a colour-vision deficiency can tell apart.
_OKABE_ITO = (0xE69F00, 0x56B4E9, 0x009E73, 0xF0E442, 0x0072B2, 0xD55E00, 0xCC79A7)


def pack(colours: UInt8[np.ndarray, "*B 3"]) -> Int[np.ndarray, "*B"]:
    """Turns colours into the ids 0xRRGGBB."""
    ids = colours[..., 0].astype(np.int32)
    for channel in (1, 2):
        ids <<= 8
        ids |= colours[..., channel]
    return ids


def unpack(ids: Integer[np.ndarray, "*B"]) -> UInt8[np.ndarray, "*B 3"]:
    """The inverse of `pack`."""
    ids = ids.astype(np.int32, copy=False)
    return np.stack([(ids >> shift).astype(np.uint8) for shift in (16, 8, 0)], -1)


def class_colours(ids: Sequence[int], *, colour_ids: bool = False) -> UInt8[np.ndarray, "K 3"]:
    """The colour of each class, by its place in `ids`. With `colour_ids`, ids are 0xRRGGBB."""
    if colour_ids:
        return unpack(np.array(ids))
    later = [colorsys.hsv_to_rgb(i * _GOLDEN % 1, *_TONES[i // 8 % 3]) for i in range(len(ids))]
    colours = np.concatenate([unpack(np.array(_OKABE_ITO)), np.round(255 * np.array(later))])
    return colours[: len(ids)].astype(np.uint8)


def colourise(
    labels: Integer[np.ndarray, "H W"], ids: Sequence[int], *, colour_ids: bool = False
) -> UInt8[np.ndarray, "H W 3"]:
    """Paints labels in their classes' colours, and anything that is not in `ids` black."""
    order = np.argsort(ids)
    known = np.asarray(ids)[order]
    places = np.searchsorted(known, labels).clip(max=len(ids) - 1)
    painted = class_colours(ids, colour_ids=colour_ids)[order][places]
    painted[known[places] != labels] = 0
    return painted
