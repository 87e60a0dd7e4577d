"""The recurrence of a 2D LSTM layer, as a scan over the steps of a `Wavefront`.

A step is one matrix product and one call of the cell. Lanes are the last axis, which keeps
the cell vectorised at any number of units. The backward pass is a scan of its own: it keeps only h
and c, computes the gates again, and differentiates the same cell.

Where `kernel.plan.choose` says so, `sweep` runs the fused GPU kernels instead.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxtex import backend
from jaxtex.mdlstm.cells import GATES, Cell
from jaxtex.mdlstm.kernel.plan import choose
from jaxtex.mdlstm.wavefront import DIRECTIONS, Direction, Wavefront

State = tuple[Float[Array, "U N"], Float[Array, "U N"]]  # h and c, or their errors.
Edge = Float[Array, "_ 2 U B"]  # h and c along a row or a column, in the order of the sweep.


class Weights(NamedTuple):
    """The weights of U units. A leading axis, if any, runs over the `DIRECTIONS`.

    Attributes:
      gates: from the sources (h_r, h_c, the inputs and a constant 1) to the five gates.
      peepholes: from c to the gates i, f_r, f_c and o.
      output: from h to the K outputs.
    """

    gates: Float[Array, "*D U 5 S"]
    peepholes: Float[Array, "*D 4 U"]
    output: Float[Array, "*D K U"]

    def each_direction(self) -> list["Weights"]:
        return [Weights(*parts) for parts in zip(*self, strict=True)]


@functools.partial(jax.jit, static_argnums=0)
def sweep(cell: Cell, weights: Weights, images: Float[Array, "B H W C"]) -> Float[Array, "B H W K"]:
    """Runs a layer in all four directions, and sums their outputs."""
    scan = functools.partial(_scanned_sweep, cell)
    if not choose(cell, weights.output.shape[-1], images.shape[-1], images.dtype).kernel:
        return scan(weights, images)
    from jaxtex.mdlstm.kernel.layer import fused_sweep  # Pallas is slow to import.

    fused = functools.partial(fused_sweep, cell)
    return lax.platform_dependent(weights, images, cuda=fused, default=scan)  # May be on a CPU.


def _scanned_sweep(cell: Cell, weights: Weights, images: Array) -> Array:
    front = Wavefront.fastest(*images.shape[:3])
    pixels = jnp.moveaxis(jnp.concatenate([images, jnp.ones_like(images[..., :1])], -1), 0, 2)
    run = functools.partial(_sweep_one, cell, front, pixels=pixels)
    # A CPU takes one direction at a time, which fits in its cache. An accelerator takes all four at
    # once, since one is too little work to fill it.
    if backend.forms().long_scans:
        outputs = sum(map(run, weights.each_direction(), DIRECTIONS))
    else:
        outputs = jax.vmap(run)(weights, jnp.asarray(DIRECTIONS)).sum(0)
    return jnp.moveaxis(outputs, 2, 0)


@functools.partial(jax.jit, static_argnums=0)
def sweep_tile(
    cell: Cell,
    weights: Weights,
    direction: Direction,
    pixels: Float[Array, "H W B C"],
    above: Float[Array, "W 2 U B"],
    before: Float[Array, "H 2 U B"],
) -> tuple[Float[Array, "H W B K"], Float[Array, "W 2 U B"], Float[Array, "H 2 U B"]]:
    """Runs one direction over a tile of an image. For inference only.

    The last channel is 1 inside the image. Padding is 0 in all channels. Takes the states of the
    row and the column that precede the tile, and returns those of its own last row and column.
    """
    height, width, batch, _ = pixels.shape
    front = Wavefront.fastest(batch, height, width, whole_strips=True)
    rows, columns = jnp.arange(height), jnp.arange(width)
    line = _empty_delay_line(front, weights).at[front.step_at(0, columns)].set(above)
    starts = (
        _empty_delay_line(front, weights)[: front.steps].at[front.step_at(rows, -1)].set(before)
    )

    def step(carry: tuple[State, Edge], inputs: tuple[Array, Array, Array]) -> Any:
        t, x, start = inputs
        (state, line), (output, _) = _step(cell, front, weights, carry, (t, x))
        starting, ending = t % front.period * batch, (t - width) % front.period * batch
        end = jnp.stack([lax.dynamic_slice_in_dim(s, ending, batch, 1) for s in state])
        h, c = (_add_at(s, value, starting, 1) for s, value in zip(state, start, strict=True))
        return ((h, c), line), (output, end)

    inputs = jnp.arange(front.steps), front.skew(pixels, direction), starts
    (_, line), (outputs, ends) = _scan(step, (_zero_state(front, weights), line), inputs)
    last_row = line[front.step_at(height - 1, columns) + front.delay]
    return front.unskew(outputs, direction), last_row, ends[front.step_at(rows, width - 1)]


def _scan(step: Callable, carry: Any, inputs: Any, reverse: bool = False) -> Any:
    """`lax.scan`, unrolled on an accelerator, where each iteration of a loop has a fixed cost."""
    unroll = 1 if backend.forms().long_scans else 4
    return lax.scan(step, carry, inputs, reverse=reverse, unroll=unroll)


def _zero_state(front: Wavefront, weights: Weights) -> State:
    zero = jnp.zeros((weights.output.shape[1], front.lanes), weights.output.dtype)
    return zero, zero


def _empty_delay_line(front: Wavefront, weights: Weights) -> Edge:
    """The buffer that carries h and c from each strip's last row to the next strip's first.

    It has an entry for each step. What step t writes is read at step `t + front.delay`.
    """
    shape = front.steps + front.delay, 2, weights.output.shape[1], front.batch
    return jnp.zeros(shape, weights.output.dtype)


def _add_at(array: Array, value: Array, start: Array, axis: int) -> Array:
    old = lax.dynamic_slice_in_dim(array, start, value.shape[axis], axis)
    return lax.dynamic_update_slice_in_dim(array, old + value, start, axis)


def _neighbours(state: State, above: Array, x: Array) -> tuple[Array, Array, Array]:
    """What a step reads: the inputs of the gates' matrix, and the states c_r and c_c."""
    batch = above.shape[-1]
    h_r, c_r = (jnp.hstack([a, s[:, :-batch]]) for a, s in zip(above, state, strict=True))
    return jnp.vstack([h_r, state[0], x]), c_r, state[1]


def _gates(weights: Weights, sources: Array) -> list[Array]:
    # The gates are split along columns rather than rows, because XLA then concatenates their
    # gradients 20 times as fast.
    gates = backend.exact_matmul(weights.gates.reshape(-1, len(sources)), sources)
    return jnp.hsplit(gates.reshape(len(weights.gates), -1), GATES)


def _step(
    cell: Cell, front: Wavefront, weights: Weights, carry: tuple[State, Edge], inputs: Any
) -> Any:
    """Advances the state and the delay line. Emits the outputs, and the state that it read."""
    (state, line), (t, x) = carry, inputs
    sources, c_r, c_c = _neighbours(state, line[t], x)
    gates = _gates(weights, sources)
    h, c = cell(gates, list(weights.peepholes[..., None]), c_r, c_c, x[-1:])
    last_row = jnp.stack([h[:, -front.batch :], c[:, -front.batch :]])
    line = _add_at(line, last_row[None], t + front.delay, 0)
    return ((h, c), line), (backend.exact_matmul(weights.output, h), state)


def _forward(
    cell: Cell, front: Wavefront, weights: Weights, direction: Direction, pixels: Array
) -> tuple[Array, Any]:
    inputs = jnp.arange(front.steps), front.skew(pixels, direction)
    initial = _zero_state(front, weights), _empty_delay_line(front, weights)
    step = functools.partial(_step, cell, front, weights)
    (_, line), (outputs, states) = _scan(step, initial, inputs)
    saved = weights, direction, inputs, (states, line[: front.steps])
    return front.unskew(outputs, direction), saved


def _backward(cell: Cell, front: Wavefront, saved: Any, d_outputs: Array) -> Any:
    weights, direction, inputs, states = saved
    units, batch = weights.output.shape[1], front.batch
    # Each lane sums its own peephole gradients, which saves a reduction at every step.
    peepholes = [jnp.broadcast_to(p[:, None], (units, front.lanes)) for p in weights.peepholes]
    matrix = weights.gates.reshape(units * GATES, -1)
    to_sources, to_h = matrix.T, weights.output.T

    def step(carry: tuple[State, State, Edge, Any], inputs: Any) -> Any:
        (from_r, from_c, line, totals), ((t, x), (state, above), d_output) = carry, inputs
        # A state's error comes from the pixels that read it: the one below, and the next one.
        d_h, d_c = (
            c + jnp.hstack([r[:, batch:], below])
            for r, c, below in zip(from_r, from_c, line[t + front.delay], strict=True)
        )
        sources, c_r, c_c = _neighbours(state, above, x)
        update = functools.partial(cell, inside=x[-1:])
        (h, _), pull_back = jax.vjp(update, _gates(weights, sources), peepholes, c_r, c_c)
        d_gates, d_peepholes, d_c_r, d_c_c = pull_back((d_h + to_h @ d_output, d_c))
        d_gates = jnp.hstack(d_gates).reshape(-1, front.lanes)
        d_h_r, d_h_c, d_x = jnp.split(to_sources @ d_gates, [units, 2 * units])
        line = line.at[t].set(jnp.stack([d_h_r[:, :batch], d_c_r[:, :batch]]))
        gradients = d_gates @ sources.T, d_peepholes, d_output @ h.T
        totals = jax.tree.map(jnp.add, totals, gradients)
        return ((d_h_r, d_c_r), (d_h_c, d_c_c), line, totals), d_x

    totals = jax.tree.map(jnp.zeros_like, (matrix, peepholes, weights.output))
    zero = _zero_state(front, weights)
    initial = zero, zero, _empty_delay_line(front, weights), totals
    steps = inputs, states, front.skew(d_outputs, direction)
    (*_, (d_matrix, d_peepholes, d_output)), d_x = _scan(step, initial, steps, reverse=True)
    d_gates = d_matrix.reshape(weights.gates.shape)
    d_weights = Weights(d_gates, jnp.stack(d_peepholes).sum(-1), d_output)
    return d_weights, None, front.unskew(d_x, direction)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _sweep_one(
    cell: Cell, front: Wavefront, weights: Weights, direction: Direction, pixels: Array
) -> Array:
    return _forward(cell, front, weights, direction, pixels)[0]


_sweep_one.defvjp(_forward, _backward)
