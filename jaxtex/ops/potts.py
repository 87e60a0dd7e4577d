"""The Potts model: a price for each pair of neighbours with different labels.

It is solved by tree-reweighted message passing along whole columns and rows in turn, first at half
the resolution. A sweep carries evidence across the image at a cost linear in the classes. A class
may form any number of regions.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jaxtex import backend
from jaxtex.ops.fusion import total

_Messages = tuple[Array, ...]
"""The messages from above and below as (H, K, W), then those from left and right as (W, K, H).
In this layout a sweep steps along the first axis, and is vectorised along the last."""

_SHARE = 0.5  # A pixel's belief is split equally between its two chains, its row and its column.
# How many pixels a message travels in an accelerator's sweep. A pixel n steps back has a weight of
# at most _SHARE**n in it, so those further away make almost no difference.
_PASSES = 16


def potts_messages(
    costs: Float[ArrayLike, "K H W"],
    down: Float[ArrayLike, "H W"],
    right: Float[ArrayLike, "H W"],
    iterations: ArrayLike = 5,
    coarse_iterations: ArrayLike = 20,
) -> Float[Array, "K H W"]:
    """What each pixel's neighbours add to its costs. The argmin of the sum is the labelling.

    Args:
      costs: each class's cost at each pixel.
      down: the price of differing from the pixel below.
      right: the price of differing from the pixel to the right.
      iterations: how often to sweep in all four directions. It may be traced.
      coarse_iterations: the same for a first solution at half the resolution, which is cheaper
        and settles sooner.

    Returns:
      (K, H, W) sums of the messages from the four neighbours, in the units of the costs.

    >>> costs = jnp.array([[[0.0, 1.0, 0.0]], [[5.0, 0.0, 5.0]]])
    >>> price = jnp.ones((1, 3))
    >>> (costs + potts_messages(costs, price, price)).argmin(0).tolist()
    [[0, 0, 0]]
    """
    costs, down, right = jnp.asarray(costs), jnp.asarray(down), jnp.asarray(right)
    _, height, width = costs.shape
    even = [(0, height % 2), (0, width % 2)]
    merged, below, beside = (
        jnp.pad(costs, [(0, 0), *even]),
        jnp.pad(down, even),
        jnp.pad(right, even),
    )
    merged = total(merged[:, y::2, x::2] for y in (0, 1) for x in (0, 1))
    below, beside = below[1::2, ::2] + below[1::2, 1::2], beside[::2, 1::2] + beside[1::2, 1::2]
    zeros = jnp.zeros_like(merged.transpose(1, 0, 2))
    coarse = _sweep(merged, below, beside, (zeros, zeros, zeros.T, zeros.T), coarse_iterations)

    def refined(messages: Array, shape: tuple[int, int]) -> Array:
        return messages.repeat(2, 0).repeat(2, 2)[: shape[0], :, : shape[1]] / 2

    start = tuple(map(refined, coarse, [(height, width)] * 2 + [(width, height)] * 2))
    from_above, from_below, from_left, from_right = _sweep(costs, down, right, start, iterations)
    return (from_above + from_below + (from_left + from_right).T).transpose(1, 0, 2)


def _sweep(
    costs: Array, down: Array, right: Array, start: _Messages, iterations: ArrayLike
) -> _Messages:
    vertical, horizontal = costs.transpose(1, 0, 2), costs.transpose(2, 0, 1)

    def iterate(_: Array, messages: _Messages) -> _Messages:
        _, from_below, from_left, from_right = messages
        from_above, from_below = _both_ways(vertical + (from_left + from_right).T, from_below, down)
        crossing = (from_above + from_below).T
        return from_above, from_below, *_both_ways(horizontal + crossing, from_right, right.T)

    return lax.fori_loop(0, iterations, iterate, start)


def _both_ways(costs: Array, backward: Array, prices: Array) -> tuple[Array, Array]:
    """The messages that each pixel gets from before and from after it on the first axis."""
    forward = _sweep_once((costs, backward, prices), reverse=False)
    return forward, _sweep_once((costs, forward, jnp.roll(prices, 1, 0)), reverse=True)


def _sweep_once(pixels: tuple[Array, Array, Array], reverse: bool) -> Array:
    """The message that each pixel receives along the first axis, in one direction.

    A CPU visits the pixels in order. On an accelerator, all pixels pass their messages on at once,
    and that is repeated `_PASSES` times.
    """

    def send(received: Array, cost: Array, opposite: Array, price: Array) -> Array:
        belief = _SHARE * (cost + received + opposite) - opposite
        return jnp.minimum(belief - belief.min(-2, keepdims=True), price[..., None, :])

    if backend.forms().long_scans:
        zeros = jnp.zeros_like(pixels[0][0])
        return lax.scan(lambda got, at: (send(got, *at), got), zeros, pixels, reverse=reverse)[1]

    def pass_on(_: Array, received: Array) -> Array:
        shift = (-1, 1, 0) if reverse else (1, -1, 0)
        sent = send(received, *pixels)
        return lax.pad(sent, jnp.zeros((), sent.dtype), [shift, (0, 0, 0), (0, 0, 0)])

    return lax.fori_loop(0, _PASSES, pass_on, jnp.zeros_like(pixels[0]), unroll=4)
