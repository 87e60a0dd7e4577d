"""From code maps to labels, in three steps.

1. `evidence`: one table look-up and a window give each pixel's class probabilities.
2. `context`: a Potts model labels a coarse grid of cells.
3. `choose`: the cells set a prior for each pixel, and its own evidence weighs in. So a boundary can
   follow the evidence inside a cell, and a thin phase stays where the smoothing is weak.

Only the second step needs more than a small block at a time. Arrays are (K, H, W), so that vector
registers run along rows whatever the class count. Window and strength are traced, so a new fit
needs no new compilation.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, UInt8

from jaxtex.features.code_maps import shade_maps
from jaxtex.ops import tables
from jaxtex.ops.fusion import materialised, total
from jaxtex.ops.potts import potts_messages
from jaxtex.ops.windows import pick, window_sums

CELL = 4
MAX_WINDOW = 65

_FLOOR = 1e-3  # The least probability of a class at a pixel: no odd pixel can veto a region.
_EDGE = 2.5  # The step between cells, in codes, that about halves the price of a boundary.
_MAPS_PER_PASS = 16
_TINY = 1e-30


class Rule(NamedTuple):
    """All that a fit learns about classes.

    Attributes:
      tables: the cost of each class for each code of each map.
      window: the side of the window over which costs are averaged.
      strength: the price of one pixel of boundary.
    """

    tables: Float[Any, "N bins K"]
    window: Any
    strength: Any


class Cells(NamedTuple):
    """The means over each cell of the classes' costs, and of the codes that show edges."""

    costs: Float[Any, "K h w"]
    shades: Float[Any, "S h w"]


Context = tuple[Float[Any, "K h w"], ...]
"""Each class's prior and then, for `clues` alone, how much it is chosen and likely nearby."""


def halo_for(window: int) -> int:
    """How far codes must reach past the pixels that get evidence. Usual windows share a value."""
    return max(8, window // 2)


@jax.jit(static_argnames="halo")
def evidence(
    rule: Rule, codes: UInt8[Array, "N _ _"], allowed: Bool[Array, " K"], halo: int
) -> tuple[Float[Array, "K H W"], Cells]:
    """Each class's probability from the window around each pixel, and the cells of those pixels."""
    unit = tables.fixed_point_unit(jnp.abs(rule.tables).max((1, 2)).sum(), rule.window)
    costs = _summed_costs(codes, jax.vmap(tables.to_fixed_point, (0, None))(rule.tables, unit))
    row, height = functools.partial(pick, costs), len(costs)
    sums = window_sums(
        row, height, rule.window, first=halo, rows=height - 2 * halo, largest=2 * halo + 1
    )
    sums = materialised(sums[:, halo:-halo, : len(allowed)].transpose(2, 0, 1))
    logits = jnp.where(allowed[:, None, None], sums * (-unit / rule.window**2), -jnp.inf)
    shares = jax.nn.softmax(logits, 0) + _FLOOR * allowed[:, None, None]
    shades = jnp.stack(shade_maps(codes))[:, halo:-halo, halo:-halo].astype(jnp.float32)
    return shares.astype(jnp.float16), Cells(_pool(-jnp.log(shares + _TINY)), _pool(shades))


def _summed_costs(codes: Array, fixed: Array) -> Array:
    """The look-up, a few maps at a time: a CPU's cache cannot stream all of them at once."""
    costs = jnp.int32(0)
    for first in range(0, len(codes), _MAPS_PER_PASS):
        maps, parts = (list(array[first : first + _MAPS_PER_PASS]) for array in (codes, fixed))
        if fixed.shape[-1] <= 8:
            maps, parts = tables.merge(maps, parts)
        costs = materialised(costs + tables.look_up(maps, materialised(parts)))
    return costs


def _pool(planes: Array) -> Array:
    rows = materialised(total(planes[:, n::CELL] for n in range(CELL)))
    return total(rows[:, :, n::CELL] for n in range(CELL)) / CELL**2


def _inside(shape: Sequence[int], extent: Array) -> Bool[Array, "h w"]:
    return (jnp.arange(shape[0]) < extent[0])[:, None] & (jnp.arange(shape[1]) < extent[1])[None]


def context(cells: Cells, strength: ArrayLike, extent: ArrayLike, *, labels_only: bool) -> Context:
    """What the Potts model says of each cell.

    `extent` is the number of cells down and across that lie in the image. The others have no
    effect, and are zero in the result, as is a border of one cell.
    """
    prior, chosen = _potts(cells, strength, extent)
    return (prior,) if labels_only else (prior, *_support(cells.costs, chosen, extent))


@jax.jit
def _potts(cells: Cells, strength: ArrayLike, extent: Array) -> tuple[Array, Array]:
    """The prior of each class, and whether it is chosen."""
    inside = _inside(cells.costs.shape[1:], extent)[None]

    def price(axis: int) -> Array:
        """A boundary is cheaper where the image has an edge."""
        edge = ((cells.shades - jnp.roll(cells.shades, -1, axis + 1)) ** 2).mean(0) / _EDGE**2
        has_next = _inside(edge.shape, extent - (jnp.arange(2) == axis))
        return (0.2 + 1.6 / (1 + edge)) * has_next * (strength / CELL)

    down, right = price(0), price(1)
    costs = cells.costs * inside
    sweeps = jnp.minimum(strength / 5, 40).astype(jnp.int32)  # Strong smoothing settles slowly.
    beliefs = costs + potts_messages(costs, down, right, 4 + sweeps // 8, sweeps)
    chosen = materialised(((beliefs == beliefs.min(0, keepdims=True)) & inside).astype(jnp.float32))
    votes = total(
        jnp.roll(chosen, -1, axis) * price[None] + jnp.roll(chosen * price[None], 1, axis)
        for axis, price in ((1, down), (2, right))
    )
    return _framed(jax.nn.softmax(votes, 0) + _TINY, inside), chosen


@jax.jit
def _support(costs: Array, chosen: Array, extent: Array) -> tuple[Array, Array]:
    inside = _inside(costs.shape[1:], extent)[None]
    likely = jax.nn.softmax(-costs, 0) * inside
    return _framed(_nearby(chosen, (1,)), inside), _framed(_nearby(likely, (1, 2, 4)), inside)


def _framed(planes: Array, inside: Array) -> Array:
    return jnp.pad(planes * inside, [(0, 0), (1, 1), (1, 1)])


def _nearby(planes: Array, steps: Sequence[int]) -> Array:
    """Each class's share of the planes, blurred."""
    for step in steps:
        for axis in (1, 2):
            padding = [(step * (axis == n),) * 2 for n in range(3)]
            padded, length = jnp.pad(planes, padding), planes.shape[axis]
            before, after = (
                lax.slice_in_dim(padded, n, n + length, 1, axis) for n in (0, 2 * step)
            )
            planes = materialised(before + 2 * planes + after)
    return planes / (planes.sum(0, keepdims=True) + _TINY)


def _spread(cells: Float[Array, "K h w"], shape: Sequence[int]) -> Float[Array, "K H W"]:
    """Bilinear interpolation from cells, with a border of one cell all round, to pixels."""
    place = (jnp.arange(CELL, dtype=jnp.float32) + 0.5) / CELL - 0.5
    weights = list(enumerate([jnp.maximum(-place, 0), 1 - jnp.abs(place), jnp.maximum(place, 0)]))
    classes, height, width = len(cells), cells.shape[1] - 2, cells.shape[2] - 2
    rows = total(cells[..., n : n + width, None] * w[None, None, None] for n, w in weights)
    rows = materialised(rows.reshape(classes, height + 2, 1, -1))
    pixels = total(rows[:, n : n + height] * w[None, None, :, None] for n, w in weights)
    return pixels.reshape(classes, height * CELL, -1)[:, : shape[1], : shape[2]]


def choose(shares: Float[Array, "K H W"], context: Context) -> Array:
    """The argmax over classes of each pixel's evidence times its prior."""
    scores = materialised(shares * _spread(context[0], shares.shape))
    # Positive floats have the order of their bits, so the inverted bits serve as integer costs.
    costs = ~lax.bitcast_convert_type(scores, jnp.int32)
    return tables.cheapest(jnp.moveaxis(costs, 0, -1), jnp.ones(len(shares), bool))


def clues(shares: Float[Array, "K H W"], context: Context) -> list[Array]:
    """What calibration weighs for each class: being chosen and being likely, here and nearby."""
    chosen = jax.nn.one_hot(choose(shares, context), len(shares), axis=0, dtype=jnp.float32)
    nearby = (_spread(planes, shares.shape) + _FLOOR for planes in context[1:])
    return [chosen, *(jnp.log(planes + _TINY) for planes in (shares.astype(jnp.float32), *nearby))]


def calibrated_costs(weights: Array, clues: Sequence[Array]) -> Array:
    """Negative log-probabilities, in which the chosen class stays the likeliest."""
    logits = total(weight * clue for weight, clue in zip(weights, clues, strict=True))
    return -jnp.where(clues[0] > 0, logits.max(0, keepdims=True) + 1e-3, logits)
