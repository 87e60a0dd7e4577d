"""Code maps: measures of brightness, structure and colour at four scales, cut into bins.

Unlike the filters, many of them have a direction. Blurs are 3x3 binomial, dilated at each level.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, UInt8

from jaxtex.features.groups import PlaneGroup
from jaxtex.ops.fusion import materialised, total
from jaxtex.ops.lbp import neighbour_codes
from jaxtex.ops.resampling import crop, trim

BINS = 28

_LEVELS = 4
_REACH = 5 * 2 ** (_LEVELS - 1)
_STEP = 2 ** (_LEVELS - 1)  # The longest distance between the pixels that a measure compares.
_STRUCTURE = (
    *("lbp", "grey", "detail", "detail / contrast"),
    *("across", "down", "upright", "diagonal"),
    *("bend across", "bend down", "twist", "ring"),
    *("contrast", "contrast / grey", "contrast / coarser"),
)
_COLOUR = "colour", "colour / grey", "wide colour / grey", "colour detail"
_HUE = "hue", "warmth", "coolness"

MapName = tuple[str, int]
"""What a map measures, and its level. For a colour measure, the number is that of the plane."""


def map_names(planes: int) -> list[MapName]:
    """The maps of `CODE_MAPS` in order, for brightness and `planes - 1` colour planes."""
    names = [(name, level) for level in range(_LEVELS) for name in _STRUCTURE]
    names += [("grey", _LEVELS), ("detail", _LEVELS)]
    names += itertools.product(_COLOUR, range(1, planes))
    return names + [(name, 1) for name in _HUE if planes == 3]


def shade_names(planes: int) -> list[MapName]:
    """The maps of `SHADES` in order. Each is also among `CODE_MAPS`."""
    return [("grey", 1), ("colour", 1), ("colour", 2)][:planes]


def map_level(name: MapName) -> int:
    """The scale that a map measures at, from 0. Colour counts as the finest."""
    return name[1] if name[0] in _STRUCTURE else 0


class Bins(NamedTuple):
    """What cuts each measure into codes.

    Attributes:
      centres: the median of each measure in the training images.
      spreads: the width of each measure there.
    """

    centres: Float[Any, " N"]
    spreads: Float[Any, " N"]

    @classmethod
    def of(cls, measures: Float[np.ndarray, "N samples"]) -> Self:
        """The bins that suit a sample of the measures."""
        places = (np.array([0.05, 0.5, 0.95]) * measures.shape[1]).astype(int)
        low, middle, high = np.sort(measures)[:, places].T
        return cls(middle, np.maximum(0.35 * (high - low), 0.02))

    def select(self, names: Sequence[MapName], wanted: Sequence[MapName]) -> "Bins":
        """The bins of some of the named maps."""
        indices = np.array([names.index(name) for name in wanted])
        return Bins(self.centres[indices], self.spreads[indices])

    def codes(
        self, measures: Float[Array, "N H W"], names: Sequence[MapName]
    ) -> UInt8[Array, "N H W"]:
        """A measure is centred, squashed into -1..1 and cut evenly, so its bins fill about equally.

        The ten codes of LBP are spread evenly over the bins instead.
        """
        scaled = (measures - self.centres[:, None, None]) / self.spreads[:, None, None]
        ordinal = jnp.clip((scaled / (1 + jnp.abs(scaled)) + 1) * (BINS / 2), 0, BINS - 1)
        is_lbp = np.array([name == "lbp" for name, _ in names])[:, None, None]
        return jnp.where(is_lbp, measures * ((BINS - 1) / 9), ordinal).astype(jnp.uint8)


def _blur(plane: Array, step: int) -> Array:
    shape = [length - 2 * step for length in plane.shape[-2:]]
    taps = {-step: 0.25, 0: 0.5, step: 0.25}
    return materialised(
        total(taps[y] * taps[x] * crop(plane, shape, y, x) for y in taps for x in taps)
    )


def _pyramid(plane: Array, levels: int) -> list[Array]:
    steps = (2**level for level in range(levels))
    return list(itertools.accumulate(steps, _blur, initial=materialised(plane)))


def _measures(planes: Array) -> Float[Array, "N H W"]:
    shape = [length - 2 * _REACH for length in planes[0].shape]
    pyramid = _pyramid(planes[0], _LEVELS + 1)
    contrasts = []
    for level, (fine, coarse) in enumerate(itertools.pairwise(pyramid[: _LEVELS + 1])):
        detail = jnp.abs(crop(fine, coarse.shape) - coarse)
        contrasts.append(crop(_blur(_blur(detail, 2**level), 2 ** (level + 1)), shape))
    levels = jnp.stack([crop(plane, [n + 2 * _STEP for n in shape]) for plane in pyramid])
    greys = crop(levels, shape)
    contrast = jnp.stack(contrasts)
    ratio = contrast / (jnp.roll(contrast, -1, 0) + 0.1)
    inputs = levels[:_LEVELS], greys[1:-1], contrast, ratio, 2 ** jnp.arange(_LEVELS)
    structure = lax.map(lambda level: _structure(*level), inputs).reshape(-1, *shape)
    widest = jnp.stack([greys[-1], greys[-2] - greys[-1]])
    return jnp.concatenate([structure, widest, *_colour(planes[1:], greys)])


def _structure(plane: Array, coarser: Array, contrast: Array, ratio: Array, step: Array) -> Array:
    """The grey measures of one level, from pixels that lie `step` apart."""

    def at(y: int, x: int) -> Array:
        start = _STEP + y * step, _STEP + x * step
        return lax.dynamic_slice(plane, start, coarser.shape, allow_negative_indices=False)

    def balance(one: Array, other: Array) -> Array:
        return (one**2 - other**2) / (one**2 + other**2 + 1e-3)

    centre = at(0, 0)
    across, down = at(0, 1) - at(0, -1), at(1, 0) - at(-1, 0)
    bend_across, bend_down = at(0, 1) + at(0, -1) - 2 * centre, at(1, 0) + at(-1, 0) - 2 * centre
    corners = at(1, 1) + at(-1, -1) + at(1, -1) + at(-1, 1)
    measures = {
        "lbp": neighbour_codes(at).astype(jnp.float32),
        "grey": centre,
        "detail": centre - coarser,
        "detail / contrast": (centre - coarser) / (contrast + 0.2),
        "across": across,
        "down": down,
        "upright": balance(across, down),
        "diagonal": balance(at(1, 1) - at(-1, -1), at(1, -1) - at(-1, 1)),
        "bend across": bend_across,
        "bend down": bend_down,
        "twist": at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1),
        "ring": corners - 4 * centre - 2 * (bend_across + bend_down),
        "contrast": contrast,
        "contrast / grey": contrast / (jnp.abs(coarser) + 4),
        "contrast / coarser": ratio,
    }
    return jnp.stack(materialised([measures[name] for name in _STRUCTURE]))


def _colour(planes: Array, greys: Array) -> list[Array]:
    """Each colour plane, blurred: alone, over brightness, and as detail.

    The finest colour detail is left out. It tells of the lens and the file format, not the scene.
    """
    if len(planes) == 0:
        return []
    shape = greys.shape[1:]
    pyramid = _pyramid(crop(planes, [n + 14 for n in shape]), 3)
    _, _, smooth, wide = (crop(plane, shape) for plane in pyramid)
    light = jnp.abs(greys[:, None]) + 8
    measures = [smooth, smooth / light[2], wide / light[3], smooth - wide]
    if len(planes) == 2:
        red, blue = smooth[:1], smooth[1:]
        hue = red / (jnp.abs(red) + jnp.abs(blue) + 1)
        measures += [hue, (red + 0.7 * blue) / light[2], (red - 0.7 * blue) / light[2]]
    return materialised(measures)


def _shades(planes: Float[Array, "P H W"]) -> Float[Array, "S h w"]:
    grey = _pyramid(trim(planes[:1], 2), 1)[-1]
    return jnp.concatenate([grey, _pyramid(planes[1:3], 2)[-1]]) if len(planes) > 1 else grey


CODE_MAPS = PlaneGroup("code maps", _measures, 1, _REACH)
"""The measures that `map_names` lists, before they are cut into bins."""

SHADES = PlaneGroup("shades", _shades, 1, 3)
"""Lightly blurred brightness and colour, which show where an image has edges."""
