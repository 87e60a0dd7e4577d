"""Filters whose values do not change when the image is turned or flipped.

At each scale they measure the slope, the two curvatures and the detail at a point, and around the
point the energy of the slopes, how much these share a direction, and the light and the dark detail.
Planes are (P, H, W), with brightness first. Every step drops the border that it cannot compute.
"""

import functools
import itertools
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtex.features.groups import PlaneGroup
from jaxtex.ops.fusion import materialised, total
from jaxtex.ops.resampling import crop, pool

_FINE_REACH = 18
_WIDE_REACH = 160
_WIDE_STRIDE = 4
_NOISE = 0.05  # Keeps the logarithm of a flat area's energy finite.


def _inner(planes: Array, rows: int, columns: int) -> tuple[int, int]:
    return planes.shape[-2] - 2 * rows, planes.shape[-1] - 2 * columns


def _blur(planes: Array, step: int) -> Array:
    """A binomial blur of five taps that lie `step` apart. Its sigma is `step`."""
    taps = dict(zip(range(-2 * step, 2 * step + 1, step), (1, 4, 6, 4, 1), strict=True))
    for y, x in ((1, 0), (0, 1)):
        shape = _inner(planes, 2 * step * y, 2 * step * x)
        terms = (crop(planes, shape, n * y, n * x) * (tap / 16) for n, tap in taps.items())
        planes = materialised(total(terms))
    return planes


def _pyramid(planes: Array, levels: int) -> list[Array]:
    """The planes, and then ever more blurred ones."""
    steps = (2**level for level in range(levels))
    return list(itertools.accumulate(steps, _blur, initial=materialised(planes)))


def _squash(values: Array) -> Array:
    """A signed square root, which is linear near zero."""
    return values / jnp.sqrt(jnp.abs(values) + 2)


def _at_points(plane: Array, coarser: Array, step: int, shape: Sequence[int]) -> list[Array]:
    """The slope, the two principal curvatures, and the detail."""

    def at(y: int, x: int) -> Array:
        return crop(plane, shape, y * step, x * step)

    slope = jnp.sqrt((at(0, 1) - at(0, -1)) ** 2 + (at(1, 0) - at(-1, 0)) ** 2) / 2
    xx, yy = at(0, 1) + at(0, -1) - 2 * at(0, 0), at(1, 0) + at(-1, 0) - 2 * at(0, 0)
    xy = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4
    mean, split = (xx + yy) / 2, jnp.sqrt((xx - yy) ** 2 / 4 + xy**2)
    detail = at(0, 0) - crop(coarser, shape)
    return [_squash(measure) for measure in (slope, mean + split, mean - split, 2 * detail)]


def _energies(plane: Array, coarser: Array, step: int, shape: Sequence[int]) -> Array:
    """What is averaged around a point: the structure tensor, and the light and dark detail."""
    across = (crop(plane, shape, 0, step) - crop(plane, shape, 0, -step)) / 2
    down = (crop(plane, shape, step, 0) - crop(plane, shape, -step, 0)) / 2
    detail = crop(plane, shape) - crop(coarser, shape)
    tensor = across**2 + down**2, across**2 - down**2, 2 * across * down
    return jnp.stack(materialised([*tensor, jnp.maximum(detail, 0), jnp.maximum(-detail, 0)]))


def _around_points(energies: Array, shape: Sequence[int]) -> list[Array]:
    """The energy, the coherence, and the light and dark detail, from averaged `_energies`."""
    energy, upright, diagonal, light, dark = crop(energies, shape)
    coherence = jnp.sqrt(upright**2 + diagonal**2) / (energy + _NOISE)
    return [coherence, *(jnp.log(measure + _NOISE) for measure in (energy, light, dark))]


def _lines(plane: Array, step: int, shape: Sequence[int]) -> list[Array]:
    """The curvature across the darkest and across the lightest line through each point."""
    around, responses = [side + 12 for side in shape], []
    for y, x in ((0, 1), (1, 0), (1, 1), (1, -1)):
        sides = (crop(plane, around, n * x * step, -n * y * step) for n in (-1, 1))
        curvature = materialised((total(sides) - 2 * crop(plane, around)) / (y * y + x * x))
        along = range(-4, 5, 2) if y and x else range(-6, 7, 2)
        responses.append(total(crop(curvature, shape, n * y, n * x) for n in along) / len(along))
    return [_squash(functools.reduce(pick, responses)) for pick in (jnp.maximum, jnp.minimum)]


def _least(planes: Array, offsets: Sequence[int]) -> Array:
    """The minimum over a square grid of offsets."""
    for y, x in ((1, 0), (0, 1)):
        shape = _inner(planes, max(offsets) * y, max(offsets) * x)
        near = (crop(planes, shape, n * y, n * x) for n in offsets)
        planes = materialised(functools.reduce(jnp.minimum, near))
    return planes


def _extremes(plane: Array, shape: Sequence[int]) -> list[Array]:
    """How far a point is from the extremes around it, and from its opening and its closing.

    The squares are 7 and 17 pixels wide. The second two measures show specks smaller than that.
    """
    both, seven, wider = jnp.stack([plane, -plane]), range(-3, 4), (-5, 0, 5)
    small = _least(both, seven)
    large = _least(small, wider)
    floors = small, large, -_least(-small, seven), -_least(_least(-large, seven), wider)
    return [_squash(each) for floor in floors for each in crop(both, shape) - crop(floor, shape)]


def _fine(planes: Float[Array, "P H W"]) -> Float[Array, "F h w"]:
    shape = _inner(planes, _FINE_REACH, _FINE_REACH)
    levels = _pyramid(planes, 2)
    greys = [*(level[0] for level in levels), _blur(levels[-1][0], 4)]
    measures = [crop(grey, shape) for grey in greys]
    measures += [plane for level in levels[1:] for plane in crop(level[1:], shape)]
    for level in range(3):
        measures += _at_points(greys[level], greys[level + 1], 2**level, shape)
    measures += _lines(greys[1], 1, shape) + _lines(greys[2], 2, shape) + _extremes(greys[1], shape)
    energies = _energies(greys[0], greys[1], 1, [side + 8 for side in shape])
    measures += _around_points(_blur(energies, 2), shape)
    return jnp.stack(materialised(measures))


def _wide_shape(planes: Array) -> list[int]:
    return [side // _WIDE_STRIDE for side in _inner(planes, _WIDE_REACH, _WIDE_REACH)]


def _wide(planes: Float[Array, "P H W"]) -> Float[Array, "F h w"]:
    shape, planes, measures = _wide_shape(planes), materialised(planes), []

    # The two finest scales need every pixel, but only a narrow margin.
    near = [_WIDE_STRIDE * (side + 12) for side in shape]
    greys = _pyramid(crop(planes[0], [side + 12 for side in near]), 2)
    for level in range(2):
        energies = _energies(greys[level], greys[level + 1], 2**level, near)
        energies = _blur(materialised(pool(energies, _WIDE_STRIDE)), 1)
        measures += _around_points(energies, shape) + _around_points(_blur(energies, 2), shape)

    levels = _pyramid(pool(planes, _WIDE_STRIDE), 4)
    measures += [plane for level in levels[2:4] for plane in crop(level, shape)]
    measures += [crop(levels[-1][0], shape)]
    for level in range(3):
        step, plane, coarser = 2**level, levels[level][0], levels[level + 1][0]
        measures += _at_points(plane, coarser, step, shape) if level else []
        energies = _blur(_energies(plane, coarser, step, [n + 12 * step for n in shape]), step)
        measures += _around_points(_blur(energies, 2 * step), shape)
    return jnp.stack(materialised(measures))


def _relative(planes: Float[Array, "P H W"]) -> Float[Array, "F h w"]:
    shape = _wide_shape(planes)
    *levels, _, widest = (crop(g[0], shape) for g in _pyramid(pool(planes[:1], _WIDE_STRIDE), 4))
    return jnp.stack([_squash(level - widest) for level in levels])


FINE = PlaneGroup("fine", _fine, 1, _FINE_REACH)
"""Brightness, colour and the measures at every pixel, at sigmas up to about 5."""

WIDE = PlaneGroup("wide", _wide, _WIDE_STRIDE, _WIDE_REACH)
"""The same at every fourth pixel, at sigmas from about 4 to 36."""

RELATIVE = PlaneGroup("relative", _relative, _WIDE_STRIDE, _WIDE_REACH)
"""Brightness less that of the wide surroundings, which uneven light hardly changes."""
