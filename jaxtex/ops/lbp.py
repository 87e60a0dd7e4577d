"""Rotation-invariant uniform local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002).

Borders are reflected, and a tie counts as 1. What counts as a tie depends only on the pixels
compared, so a tile has the codes of the whole image. A `Circle` may be traced, and then one
compilation serves every (P, R) up to (40, 5).
"""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, UInt8

from jaxtex.errors import InputError
from jaxtex.ops.intensity import grey

MAX_POINTS = 248
MAX_RADIUS = 100

_GRID = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
_CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
_GROUP = 4  # Points of a traced circle that are compared in one pass over the image.
# A sample ties with the centre if they differ by no more than these rounding errors.
_PIXEL_ROUNDING = 2.4e-7  # A share of the centre's value: two steps of float32.
_SUM_ROUNDING = 1e-6  # A share of the summed absolute terms of an interpolation.
_START = 2 << 12  # The first state of `_tally`. Its last bit is 2, so any bit starts a run.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Circle:
    """Where P points on a circle lie, and the bilinear weights of the four pixels around each.

    The arrays are padded to a multiple of 40 points with copies of the last one, so that circles
    share their shapes. `reach` is the margin that the image needs.
    """

    points: Any
    corners: Any  # (40 n, 2): each point's top-left pixel, from the centre.
    weights: Any  # (40 n, 4)
    reach: int = field(metadata={"static": True})


@functools.cache
def circle(points: int, radius: float) -> Circle:
    """The geometry of `points` samples at `radius`, anticlockwise from the right."""
    if not (1 <= points <= MAX_POINTS and points % 1 == 0 and 0 < radius <= MAX_RADIUS):
        raise InputError(
            f"LBP takes 1 to {MAX_POINTS} points and a radius up to {MAX_RADIUS}, "
            f"not {points} and {radius}"
        )
    angles = 2 * np.pi / points * np.minimum(np.arange(math.ceil(points / 40) * 40), points - 1)
    positions = np.round(radius * np.stack([-np.sin(angles), np.cos(angles)], -1), 12)
    corners = np.floor(positions)
    down, right = (positions - corners).T
    weights = np.stack([(1 - down, down)[y] * (1 - right, right)[x] for y, x in _CORNERS], -1)
    return Circle(
        np.int32(points),
        corners.astype(np.int32),
        weights.astype(np.float32),
        reach=math.ceil(radius / 5) * 5 + 1,
    )


def _padded(image: Array, reach: int) -> Array:
    """Reflects an image's borders. The barrier keeps XLA from padding again for every read."""
    return lax.optimization_barrier(jnp.pad(image, reach, "reflect"))


def _tally(state: Array, bits: Iterable[tuple[Bool[Array, "H W"], Array | bool]]) -> Array:
    """Updates each pixel's counts with the comparisons of more neighbours.

    The uint16 state packs the last bit seen (from bit 12), the number of runs of equal bits (bits 8
    to 11) and the number of ones (bits 0 to 7). Each item of `bits` is a comparison, and whether
    its point is a real one rather than padding.
    """
    state = state.astype(jnp.int32)
    last, runs, ones = state >> 12, (state >> 8) & 15, state & 255
    for bit, counts in bits:
        runs += bit != last
        ones += bit & counts
        last = bit.astype(jnp.int32)
    return (last << 12 | jnp.minimum(runs, 4) << 8 | ones).astype(jnp.uint16)


def _code(state: Array, points: ArrayLike) -> UInt8[Array, "H W"]:
    """The number of ones where the pattern is uniform, and `points + 1` elsewhere.

    A uniform pattern changes at most twice around the circle. That is the same as having at most
    three runs from the first point to the last.
    """
    return jnp.where((state >> 8) & 15 <= 3, state & 255, points + 1).astype(jnp.uint8)


def grid_codes(image: Array) -> UInt8[Array, "H W"]:
    """The codes of the eight neighbours in the 3x3 grid."""
    height, width = image.shape
    padded = _padded(image, 1)

    def at(y: int, x: int) -> Array:
        return padded[1 + y : 1 + y + height, 1 + x : 1 + x + width].astype(jnp.float32)

    return neighbour_codes(at)


def neighbour_codes(at: Callable[[int, int], Array]) -> UInt8[Array, "H W"]:
    """The codes of a 3x3 grid. `at(y, x)` gives each pixel's neighbour y down and x right."""
    threshold = at(0, 0) - _PIXEL_ROUNDING * jnp.abs(at(0, 0))
    return _code(_tally(jnp.int32(_START), ((at(*yx) >= threshold, True) for yx in _GRID)), 8)


def circle_codes(image: Array, taps: Circle) -> UInt8[Array, "H W"]:
    """The codes of bilinear samples on a circle: in one pass, or in a loop if it is traced."""
    reach, shape = taps.reach, image.shape
    padded = _padded(_canonical(image), reach)

    def bit(corner: Any, weights: Any) -> Array:
        centre = padded[reach:-reach, reach:-reach].astype(jnp.float32)
        total = _PIXEL_ROUNDING * jnp.abs(centre)
        for tap, (y, x) in enumerate(_CORNERS):
            if isinstance(weights, np.ndarray) and not weights[tap]:
                continue
            start = (reach + corner[0], reach + corner[1])
            pixels = lax.dynamic_slice(padded[y:, x:], start, shape, allow_negative_indices=False)
            difference = pixels.astype(jnp.float32) - centre
            total += weights[tap] * (difference + _SUM_ROUNDING * jnp.abs(difference))
        return total >= 0

    def add_group(group: Array, state: Array) -> Array:
        first = group * _GROUP
        corners, weights = lax.optimization_barrier(
            [lax.dynamic_slice_in_dim(part, first, _GROUP) for part in (taps.corners, taps.weights)]
        )
        bits = ((bit(corners[p], weights[p]), first + p < taps.points) for p in range(_GROUP))
        return _tally(state, bits)

    state = jnp.full(shape, _START, jnp.uint16)
    if isinstance(taps.points, jax.Array):
        state = lax.fori_loop(0, (taps.points + _GROUP - 1) // _GROUP, add_group, state)
    else:
        points = range(taps.points)
        state = _tally(state, ((bit(taps.corners[p], taps.weights[p]), True) for p in points))
    return _code(state, taps.points)


def _canonical(image: Array) -> Array:
    """Converts an 8-bit picture that was stored as uint16 or as floats in 0..1 back to 0..255.

    Interpolation then rounds the same way, so the picture has the same codes in every type.
    """
    if image.dtype.itemsize == 1:
        return image

    def is_8_bit(values: Array) -> Array:
        return (jnp.abs(values - values.round()) <= _PIXEL_ROUNDING * values) & (values < 255.5)

    sample = image[tuple(slice(None, None, math.ceil(n / 64)) for n in image.shape)]
    factors = jnp.array([255, 1 / 257], jnp.float32)
    fits = is_8_bit(factors[:, None, None] * sample[None].astype(jnp.float32)).all((1, 2))
    values = image.astype(jnp.float32) * jnp.where(fits.any(), factors[fits.argmax()], 1)
    return jnp.where(is_8_bit(values), values.round(), values)


@functools.partial(jax.jit, static_argnames=("points", "radius", "grid"))
def lbp_riu2(
    image: ArrayLike, points: int = 8, radius: float = 1.0, *, grid: bool = False
) -> UInt8[Array, "H W"]:
    """Rotation-invariant uniform local binary patterns.

    A pixel's code is the number of its neighbours that are at least as bright as it is, if those
    form one arc of the circle. Otherwise it is P + 1.

    Args:
      image: (H, W), or (H, W, C), which is made grey.
      points: P, the number of samples on the circle, from 1 to 248.
      radius: R, in pixels, above 0 and up to 100.
      grid: read the 3x3 neighbours as they are, without interpolation. Only for (8, 1).

    Returns:
      (H, W) uint8 codes from 0 to P + 1.

    Raises:
      InputError: if `points` or `radius` is out of range, or is not (8, 1) with `grid`.

    >>> edge = jnp.array([[9, 9, 9], [0, 5, 0], [0, 0, 0]])
    >>> int(lbp_riu2(edge, grid=True)[1, 1])
    3
    """
    if grid and (points, radius) != (8, 1):
        raise InputError(f"the grid has 8 points at radius 1, not {points} at {radius}")
    plane = jnp.asarray(image) if np.ndim(image) == 2 else grey(image)
    return grid_codes(plane) if grid else circle_codes(plane, circle(points, radius))
