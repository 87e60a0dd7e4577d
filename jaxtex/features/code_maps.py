"""The code maps of af-plus: measures of brightness, structure and colour at four scales.

Every filter has finite support, so an image is encoded in blocks of one size. That stays in the
cache, and one compilation serves every image but a thin strip. Blurs are 3x3 binomial, dilated at
each level.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, UInt8

from jaxtex import backend
from jaxtex.core.patches import reflected
from jaxtex.ops.fusion import materialised, total
from jaxtex.ops.lbp import neighbour_codes

BINS = 28
BLOCK = 128
LEVELS = 4
REACH = 5 * 2 ** (LEVELS - 1)

_STEP = 2 ** (LEVELS - 1)  # The longest distance between the pixels that a measure compares.
_THIN = 16
_STRUCTURE = (
    *("lbp", "grey", "detail", "detail / contrast"),
    *("across", "down", "upright", "diagonal"),
    *("bend across", "bend down", "twist", "ring"),
    *("contrast", "contrast / grey", "contrast / coarser"),
)
_GREY = (
    *itertools.product(range(LEVELS), _STRUCTURE),
    *((LEVELS, name) for name in ("grey", "detail")),
)
"""The level and name of the first maps, in order. Those of `_colour` follow."""


class Encoder(NamedTuple):
    """What turns pixels into codes.

    Attributes:
      mixing: maps a pixel's channels to grey, in about 0..255, and to its colour planes.
      offset: is added to those planes.
      centres: the median of each measure in the training images.
      spreads: the width of each measure there.
    """

    mixing: Float[Any, "C P"]
    offset: Float[Any, " P"]
    centres: Float[Any, " N"]
    spreads: Float[Any, " N"]

    def planes(self, pixels: Array) -> list[Array]:
        """Grey and the colour planes of (..., C) pixels."""
        channels = jnp.unstack(pixels.astype(jnp.float32), axis=-1)
        return [
            sum((w * channel for w, channel in zip(weights, channels, strict=True)), offset)
            for weights, offset in zip(jnp.transpose(self.mixing), self.offset, strict=True)
        ]

    def exposed(self, gain: Any, shift: Any) -> "Encoder":
        """An encoder that multiplies the image by `gain` and adds `shift` grey levels."""
        to_grey = np.arange(np.size(self.offset)) == 0
        offset = self.offset * gain + to_grey.astype(np.float32) * shift
        return self._replace(mixing=self.mixing * gain, offset=offset)


def map_levels(planes: int) -> np.ndarray:
    """Each code map's level, for grey and `planes - 1` colour planes. Colour counts as finest."""
    return np.pad([level for level, _ in _GREY], (0, 4 * (planes - 1) + 3 * (planes == 3)))


def shade_maps(codes: Array) -> list[Array]:
    """The maps of lightly blurred grey and of the first two colour planes, among all the codes."""
    return [codes[_GREY.index((1, "grey"))], *codes[len(_GREY) :][:2]]


def surroundings(
    image: Any, origin: Iterable[int], halo: int, shape: Iterable[int] = (BLOCK, BLOCK)
) -> Any:
    """What the codes of a rectangle and its halo depend on, in a reflected NumPy or JAX image."""
    return reflected(image, origin, shape, halo + REACH)


def block_shape(shape: Sequence[int]) -> tuple[int, int]:
    """The blocks to segment an image in: squares, unless it is a long strip."""
    side = backend.forms().block
    if min(shape[:2]) > _THIN or max(shape[:2]) < 8 * BLOCK:
        return side, side
    return (_THIN, 8 * side) if shape[0] < shape[1] else (8 * side, _THIN)


def block_corners(
    region: Iterable[slice], block: Iterable[int] = (BLOCK, BLOCK)
) -> list[tuple[int, ...]]:
    """The top-left corners of the blocks that cover a rectangle, row by row."""
    spans = zip(region, block, strict=True)
    return list(itertools.product(*(range(s.start or 0, s.stop, side) for s, side in spans)))


@jax.jit
def encode_block(encoder: Encoder, pixels: Array) -> tuple[UInt8[Array, "N H W"], Array]:
    """The codes inside some `surroundings`, and a sample of the measures that they quantise.

    A measure is centred, squashed into -1..1 and cut evenly, so its bins fill about equally.
    """
    measures = materialised(_measures(encoder.planes(pixels)))
    scaled = (measures - encoder.centres[:, None, None]) / encoder.spreads[:, None, None]
    ordinal = jnp.clip((scaled / (1 + jnp.abs(scaled)) + 1) * (BINS / 2), 0, BINS - 1)
    is_lbp = np.pad([name == "lbp" for _, name in _GREY], (0, len(measures) - len(_GREY)))
    codes = jnp.where(is_lbp[:, None, None], measures * ((BINS - 1) / 9), ordinal)
    return codes.astype(jnp.uint8), measures[:, ::8, ::8]


def _crop(plane: Array, shape: Sequence[int], y: int = 0, x: int = 0) -> Array:
    """The middle of a plane, or a rectangle moved from there."""
    top, left = (plane.shape[-2] - shape[0]) // 2 + y, (plane.shape[-1] - shape[1]) // 2 + x
    return plane[..., top : top + shape[0], left : left + shape[1]]


def _blur(plane: Array, step: int) -> Array:
    shape = [length - 2 * step for length in plane.shape[-2:]]
    taps = {-step: 0.25, 0: 0.5, step: 0.25}
    return materialised(
        total(taps[y] * taps[x] * _crop(plane, shape, y, x) for y in taps for x in taps)
    )


def _pyramid(plane: Array, levels: int) -> list[Array]:
    steps = (2**level for level in range(levels))
    return list(itertools.accumulate(steps, _blur, initial=materialised(plane)))


def _measures(planes: list[Array]) -> Float[Array, "N H W"]:
    shape = [length - 2 * REACH for length in planes[0].shape]
    pyramid = _pyramid(planes[0], LEVELS + 1)
    contrasts = []
    for level, (fine, coarse) in enumerate(itertools.pairwise(pyramid[: LEVELS + 1])):
        detail = jnp.abs(_crop(fine, coarse.shape) - coarse)
        contrasts.append(_crop(_blur(_blur(detail, 2**level), 2 ** (level + 1)), shape))
    levels = jnp.stack([_crop(plane, [n + 2 * _STEP for n in shape]) for plane in pyramid])
    greys = _crop(levels, shape)
    contrast = jnp.stack(contrasts)
    ratio = contrast / (jnp.roll(contrast, -1, 0) + 0.1)
    inputs = levels[:LEVELS], greys[1:-1], contrast, ratio, 2 ** jnp.arange(LEVELS)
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


def _colour(planes: list[Array], greys: Array) -> list[Array]:
    """Each colour plane, blurred: alone, over brightness, and as detail.

    The finest colour detail is left out. It tells of the lens and the file format, not the scene.
    """
    if not planes:
        return []
    shape = greys.shape[1:]
    pyramid = _pyramid(_crop(jnp.stack(planes), [n + 14 for n in shape]), 3)
    _, _, smooth, wide = (_crop(plane, shape) for plane in pyramid)
    light = jnp.abs(greys[:, None]) + 8
    measures = [smooth, smooth / light[2], wide / light[3], smooth - wide]
    if len(planes) == 2:
        red, blue = smooth[:1], smooth[1:]
        hue = red / (jnp.abs(red) + jnp.abs(blue) + 1)
        measures += [hue, (red + 0.7 * blue) / light[2], (red - 0.7 * blue) / light[2]]
    return materialised(measures)
