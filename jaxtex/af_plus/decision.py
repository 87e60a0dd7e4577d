"""From the experts' added logits to labels, in three steps.

1. `evidence` turns the logits into each pixel's class probabilities, and pools them into cells.
2. `context` labels the coarse grid of cells with a Potts model.
3. `choose` lets the cells set a prior for each pixel, and its own evidence weigh in. So a boundary
   can follow the evidence inside a cell, and a thin phase stays where the smoothing is weak.

Only the second step needs more than a small block at a time. The smoothing is traced, so a new fit
needs no new compilation.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxtex.ops import tables
from jaxtex.ops.fusion import materialised, total
from jaxtex.ops.potts import potts_messages
from jaxtex.ops.resampling import enlarge, pool

CELL = 4

_FLOOR = 1e-3  # The least probability of a class at a pixel, so that no odd pixel vetoes a region.
_EDGE = 2.5  # The step between cells, in codes, that about halves the price of a boundary.
_TINY = 1e-30


class Cells(NamedTuple):
    """The means over each cell of the classes' costs, and of the codes that show edges."""

    costs: Float[Any, "K h w"]
    shades: Float[Any, "S h w"]


Context = tuple[Any, ...]
"""(K, h + 2, w + 2) planes of cells, with a border of one. The first is each class's prior. For
probabilities, two more say how much each class is chosen nearby, and how likely it is nearby."""


def evidence(
    logits: Float[Array, "K H W"], shades: Array, allowed: Bool[Array, " K"]
) -> tuple[Float[Array, "K H W"], Cells]:
    """Each class's probability at each pixel, and the cells of those pixels."""
    allowed = allowed[:, None, None]
    shares = jax.nn.softmax(jnp.where(allowed, logits, -jnp.inf), 0) + _FLOOR * allowed
    costs = -jnp.log(materialised(shares) + _TINY)
    return shares.astype(jnp.float16), Cells(pool(costs, CELL), pool(jnp.float32(shades), CELL))


def _inside(shape: Sequence[int], extent: Array) -> Bool[Array, "h w"]:
    return (jnp.arange(shape[0]) < extent[0])[:, None] & (jnp.arange(shape[1]) < extent[1])[None]


def context(
    cells: Cells, smoothing: ArrayLike, extent: ArrayLike, *, probabilities: bool
) -> Context:
    """What the Potts model says of each cell.

    `extent` is the number of cells down and across that lie in the image. The others have no
    effect, and are zero in the result, as is a border of one cell.
    """
    prior, chosen = _potts(cells, smoothing, extent)
    return (prior, *_support(cells.costs, chosen, extent)) if probabilities else (prior,)


@jax.jit
def _potts(cells: Cells, smoothing: ArrayLike, extent: Array) -> tuple[Array, Array]:
    """The prior of each class, and whether it is chosen."""
    inside = _inside(cells.costs.shape[1:], extent)[None]

    def price(axis: int) -> Array:
        """A boundary is cheaper where the image has an edge."""
        edge = ((cells.shades - jnp.roll(cells.shades, -1, axis + 1)) ** 2).mean(0) / _EDGE**2
        has_next = _inside(edge.shape, extent - (jnp.arange(2) == axis))
        return (0.2 + 1.6 / (1 + edge)) * has_next * (smoothing / CELL)

    down, right = price(0), price(1)
    costs = cells.costs * inside
    sweeps = jnp.minimum(smoothing / 5, 40).astype(jnp.int32)  # Strong smoothing settles slowly.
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


def _at_pixels(cells: Array, shares: Array) -> Array:
    return enlarge(cells, CELL)[:, : shares.shape[1], : shares.shape[2]]


def choose(shares: Float[Array, "K H W"], context: Context) -> Array:
    """The argmax over classes of each pixel's evidence times its prior."""
    scores = materialised(shares * _at_pixels(context[0], shares))
    # Positive floats have the order of their bits, so the inverted bits serve as integer costs.
    costs = ~lax.bitcast_convert_type(scores, jnp.int32)
    return tables.cheapest(jnp.moveaxis(costs, 0, -1), jnp.ones(len(shares), bool))


def confidence_terms(shares: Float[Array, "K H W"], context: Context) -> list[Array]:
    """What calibration weighs for each class: being chosen and being likely, here and nearby."""
    chosen = jax.nn.one_hot(choose(shares, context), len(shares), axis=0, dtype=jnp.float32)
    nearby = (_at_pixels(planes, shares) + _FLOOR for planes in context[1:])
    return [chosen, *(jnp.log(planes + _TINY) for planes in (shares.astype(jnp.float32), *nearby))]


def calibrated_costs(weights: Array, terms: Sequence[Array]) -> Array:
    """Negative log-probabilities from `confidence_terms`. The chosen class stays the likeliest."""
    logits = total(weight * term for weight, term in zip(weights, terms, strict=True))
    return -jnp.where(terms[0] > 0, logits.max(0, keepdims=True) + 1e-3, logits)
