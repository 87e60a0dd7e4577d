"""From code maps to labels: one table look-up, a window, and Potts regularisation.

Arrays are (K, H, W) here, so that vector registers run along rows whatever the class count. Window
and strength are traced: a new fit needs no new compilation. `extent` is the height and width of
the real image in a padded tile, and nothing outside it has any effect.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, UInt8

from jaxtex.af.plus.maps import shade_maps
from jaxtex.ops import tables
from jaxtex.ops.fusion import stored
from jaxtex.ops.potts import potts_messages
from jaxtex.ops.windows import covered, pick, window_sums

CELL = 4
"""The Potts model works on cells of this side."""
MAX_WINDOW = 65
CONTEXT_REACH = 8 * CELL

_FLOOR = 1e-3  # The least probability of a class at a pixel: no odd pixel can veto a region.
_EDGE = 2.5  # The step between cells, in codes, that halves the price of a boundary.
_MAPS_PER_PASS = 16
_TINY = 1e-30


class Rule(NamedTuple):
    """All that a fit learns about classes.

    Attributes:
      tables: the cost of each class for each code of each map.
      window: the side of the window over which costs are averaged.
      strength: the price of one pixel of boundary.
    """

    tables: Float[ArrayLike, "N bins K"]
    window: ArrayLike
    strength: ArrayLike


def _inside(shape: tuple[int, ...], extent: Array) -> Bool[Array, "H W"]:
    return (jnp.arange(shape[0]) < extent[0])[:, None] & (jnp.arange(shape[1]) < extent[1])[None]


def _summed_costs(codes: Array, fixed: Array) -> Array:
    """The look-up, a few maps at a time: a CPU's cache cannot stream all of them at once."""
    total = jnp.int32(0)
    for first in range(0, len(codes), _MAPS_PER_PASS):
        group = (
            list(codes[first : first + _MAPS_PER_PASS]),
            list(fixed[first : first + _MAPS_PER_PASS]),
        )
        maps, merged = tables.merge(*group) if fixed.shape[-1] <= 8 else group
        total = stored(total + tables.look_up(maps, stored(merged)))
    return total


def evidence(
    rule: Rule, codes: UInt8[Array, "N H W"], extent: Array, allowed: Bool[Array, " K"]
) -> Float[Array, "K H W"]:
    """Each class's probability, from the window around each pixel alone."""
    classes = jnp.shape(rule.tables)[-1]
    height, width = codes.shape[1:]
    unit = tables.fixed_point_unit(jnp.abs(rule.tables).max((1, 2)).sum(), rule.window)
    fixed = jax.vmap(tables.to_fixed_point, (0, None))(rule.tables, unit)
    costs, inside = _summed_costs(codes, fixed), _inside((height, width), extent)[..., None]
    sums = window_sums(
        lambda y: jnp.where(pick(inside, y), pick(costs, y), 0),
        height,
        rule.window,
        largest=MAX_WINDOW,
    )
    sums = stored(sums[..., :classes].transpose(2, 0, 1))
    rows, columns = (
        covered(jnp.arange(size), extent[axis], rule.window)
        for axis, size in enumerate((height, width))
    )
    logits = sums * (-unit / (rows[None, :, None] * columns[None, None, :]))
    allowed = allowed[:, None, None]
    return jax.nn.softmax(jnp.where(allowed, logits, -jnp.inf), 0) + _FLOOR * allowed


def _pool(planes: Array, extent: Array) -> Array:
    """The sum over each cell, divided by the area of a whole one."""
    planes = jnp.where(_inside(planes.shape[1:], extent)[None], planes, 0)
    rows = stored(sum(planes[:, n::CELL] for n in range(CELL)))
    return sum(rows[:, :, n::CELL] for n in range(CELL)) / CELL**2


def _spread(cells: Array) -> Array:
    """Bilinear interpolation from cells to pixels, with zeros outside."""
    place = (jnp.arange(CELL) + 0.5) / CELL - 0.5
    weights = jnp.maximum(-place, 0), 1 - jnp.abs(place), jnp.maximum(place, 0)
    classes, height, width = cells.shape
    padded = jnp.pad(cells, [(0, 0), (1, 1), (1, 1)])
    rows = sum(
        padded[..., n : n + width, None] * w[None, None, None] for n, w in enumerate(weights)
    )
    rows = stored(rows.reshape(classes, height + 2, 1, -1))
    pixels = sum(rows[:, n : n + height] * w[None, None, :, None] for n, w in enumerate(weights))
    return pixels.reshape(classes, height * CELL, -1)


class Cells(NamedTuple):
    """The Potts model at unit strength: costs, and the prices of boundaries below and right."""

    costs: Float[Array, "K h w"]
    down: Float[Array, "h w"]
    right: Float[Array, "h w"]


def cells_of(shares: Float[Array, "K H W"], codes: UInt8[Array, "N H W"], extent: Array) -> Cells:
    """Each cell's mean costs. A boundary is cheaper where the image has an edge."""
    shades = _pool(jnp.stack(shade_maps(codes)).astype(jnp.float32), extent)

    def price(axis: int) -> Array:
        edge = ((shades - jnp.roll(shades, -1, axis + 1)) ** 2).mean(0) / _EDGE**2
        has_next = _inside(edge.shape, _in_cells(extent) - (jnp.arange(2) == axis))
        return (0.2 + 1.6 / (1 + edge)) * has_next / CELL

    return Cells(_pool(-jnp.log(shares + _TINY), extent), price(0), price(1))


def _in_cells(extent: Array) -> Array:
    return (extent + CELL - 1) // CELL


def decide(
    shares: Float[Array, "K H W"], cells: Cells, strength: ArrayLike, extent: Array
) -> Array:
    """Labels. The Potts model labels the cells, which sets a prior for each pixel's own evidence.

    So a boundary can follow the evidence inside a cell, and a thin phase that is sure of itself
    stays where the strength is low.
    """
    down, right = cells.down * strength, cells.right * strength
    beliefs = cells.costs + potts_messages(cells.costs, down, right)
    chosen = stored(beliefs == beliefs.min(0, keepdims=True))
    votes = sum(
        jnp.roll(chosen, -1, axis) * price[None] + jnp.roll(chosen * price[None], 1, axis)
        for axis, price in ((1, down), (2, right))
    )
    prior = (jax.nn.softmax(votes, 0) + _TINY) * _inside(down.shape, _in_cells(extent))[None]
    return _argmax(stored(shares * _spread(prior)))


def _argmax(positive: Array) -> Array:
    """Positive floats order as their bits do, and a maximum is much faster than an argmax."""
    index = jnp.arange(len(positive), dtype=jnp.int32)[:, None, None]
    return (lax.bitcast_convert_type(positive, jnp.int32) & ~255 | index).max(0) & 255


def clues(shares: Float[Array, "K H W"], labels: Array, extent: Array) -> list[Array]:
    """What calibration weighs for each class: being chosen, here and nearby, and the evidence."""
    chosen = jax.nn.one_hot(labels, len(shares), axis=0, dtype=jnp.float32)

    def nearby(planes: Array, steps: tuple[int, ...]) -> Array:
        cells = _pool(planes, extent)
        for step in steps:
            for _ in range(2):
                padded = jnp.pad(cells, [(0, 0), (step, step), (0, 0)])
                cells = (padded[:, : -2 * step] + 2 * cells + padded[:, 2 * step :]).swapaxes(1, 2)
                cells = stored(cells)
        return _spread(cells / (cells.sum(0, keepdims=True) + _TINY))

    logs = [shares, nearby(shares, (1, 2, 4)), nearby(chosen, (1,)) + _FLOOR]
    return [chosen, *(jnp.log(planes + _TINY) for planes in logs)]


def calibrated_costs(weights: Array, clues: list[Array]) -> Float[Array, "K H W"]:
    """Negative log-probabilities, in which the chosen class stays the likeliest."""
    logits = sum(weight * clue for weight, clue in zip(weights, clues, strict=True))
    return -jnp.where(clues[0] > 0, logits.max(0, keepdims=True) + 1e-3, logits)
