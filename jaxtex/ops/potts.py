"""The Potts model: a price for each pair of neighbours with different labels.

It is solved by tree-reweighted message passing along whole columns and rows in turn (Xu, Ajanthan
and Hartley, 2020). A sweep carries evidence across the image at a cost linear in the classes, so a
few sweeps do the work of hundreds of local updates. A class may form any number of regions.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

_SHARE = 0.5  # Each pixel lies on two chains: a row and a column.


def potts_messages(
    costs: Float[Array, "K H W"],
    down: Float[Array, "H W"],
    right: Float[Array, "H W"],
    iterations: ArrayLike = 10,
) -> Float[Array, "K H W"]:
    """What each pixel's neighbours add to its costs. The argmin of the sum is the labelling.

    Args:
      costs: each class's cost at each pixel.
      down: the price of differing from the pixel below.
      right: the price of differing from the pixel to the right.
      iterations: how often to sweep in all four directions. It may be traced.

    >>> costs = jnp.array([[[0.0, 1.0, 0.0]], [[5.0, 0.0, 5.0]]])
    >>> price = jnp.ones((1, 3))
    >>> (costs + potts_messages(costs, price, price)).argmin(0).tolist()
    [[0, 0, 0]]
    """
    # Sweeps run along the first axis, and vector registers along the last.
    vertical, horizontal = costs.transpose(1, 0, 2), costs.transpose(2, 0, 1)

    def iterate(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        _, from_below, from_left, from_right = state
        from_above, from_below = _both_ways(vertical + (from_left + from_right).T, from_below, down)
        crossing = (from_above + from_below).T
        return from_above, from_below, *_both_ways(horizontal + crossing, from_right, right.T)

    start = tuple(map(jnp.zeros_like, (vertical, vertical, horizontal, horizontal)))
    from_above, from_below, from_left, from_right = lax.fori_loop(0, iterations, iterate, start)
    return (from_above + from_below + (from_left + from_right).T).transpose(1, 0, 2)


def _both_ways(costs: Array, backward: Array, prices: Array) -> tuple[Array, Array]:
    """The messages that each pixel gets from before and from after it on the first axis."""

    def step(received: Array, pixel: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        cost, opposite, price = pixel
        belief = _SHARE * (cost + received + opposite) - opposite
        return jnp.minimum(belief - belief.min(0, keepdims=True), price[None]), received

    nothing = jnp.zeros_like(costs[0])
    forward = lax.scan(step, nothing, (costs, backward, prices))[1]
    return forward, lax.scan(step, nothing, (costs, forward, jnp.roll(prices, 1, 0)), reverse=True)[
        1
    ]
