"""How the warpgroups of a block work together, in either pass.

A block sweeps one image in one direction. Each of its warpgroups holds a *fragment* of every state
in registers: all `ROWS` rows of a strip, by `UNITS` units of its own. Between two steps the
fragments move by one row. Then all of them enter one matrix product, of which each warpgroup
computes its own columns.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Float

from jaxtex.mdlstm.kernel.plan import UNITS, KernelWavefront

Ref = Any
Fragment = Float[Array, "ROWS UNITS"]

_LAYOUT = plgpu.Layout.WGMMA
_SHARED_LAYOUT = plgpu.TilingTransform((8, UNITS)), plgpu.SwizzleTransform(2 * UNITS)
_EDGE = 128 // UNITS  # The fewest rows that a warpgroup can copy: one value for each thread.


def load(ref: Ref, layout: Any = _LAYOUT) -> Array:
    """Reads an array into registers, by default in the layout that the tensor cores use."""
    options: dict[str, Any] = {"layout": layout, "optimized": False}
    return plgpu.load(ref, **options)


def store(ref: Ref, fragments: Sequence[Fragment]) -> None:
    for index, fragment in enumerate(fragments):
        ref[index] = fragment.astype(ref.dtype)


def columns(ref: Ref, index: Array | int, width: int = UNITS) -> Ref:
    """The `index`-th group of `width` columns of a matrix."""
    return ref.at[:, pl.ds(index * width, width)]


@dataclasses.dataclass(frozen=True)
class Block:
    """One warpgroup's view of its block.

    Attributes:
      front: the schedule.
      reverse: whether this is the backward pass, whose fragments move up rather than down.
      line: in global memory, the rows that left the strip, two at each iteration of the loop.
      matrices: in shared memory, each warpgroup's columns of the weights.
      operand: in shared memory, every warpgroup's fragments for the product.
      shift_buffer: in shared memory, room for a fragment and one more row.
      written: a barrier that opens when every warpgroup has written to `operand`.
      read: a barrier that opens when no warpgroup needs `operand` any longer.
    """

    front: KernelWavefront
    reverse: bool
    line: Ref
    matrices: Ref
    operand: Ref
    shift_buffer: Ref
    written: Ref
    read: Ref

    @property
    def group(self) -> Array:
        # Without the barrier, addresses are computed before the loop, and fill the registers.
        return lax.optimization_barrier(lax.axis_index("group"))

    def zeros(self) -> Fragment:
        return plgpu.layout_cast(jnp.zeros((self.front.rows, UNITS), jnp.float32), _LAYOUT)

    def spread(self, ref: Ref, axis: int) -> Fragment:
        """A fragment from a value for each row (axis 0) or for each unit (axis 1)."""
        vector = load(ref, _LAYOUT.reduce(1 - axis))
        fragment = lax.broadcast_in_dim(vector, (self.front.rows, UNITS), [axis])
        return plgpu.layout_cast(fragment, _LAYOUT)

    def shifts(self, iteration: Array) -> list[Callable[[Fragment], Fragment]]:
        """Two functions, for h and for c, that move a fragment by one row.

        The row that leaves comes back in the next strip. Call this early in an iteration, since it
        starts to fetch the rows that enter.
        """
        rows, left_at = self.front.rows, iteration - (self.front.delay - 1)
        put, take, enters = (0, 1, rows - 1) if self.reverse else (1, 0, 0)
        edge, leaves = (0, 0) if self.reverse else (rows + 1 - _EDGE, _EDGE - 1)

        def shift_for(state: int) -> Callable[[Fragment], Fragment]:
            entering = self.spread(self.line.at[jnp.maximum(left_at, 0), state, leaves], 1)

            def shift(fragment: Fragment) -> Fragment:
                self.shift_buffer[put : put + rows] = fragment
                moved = load(self.shift_buffer.at[take : take + rows])
                self.line[iteration, state] = self.shift_buffer[edge : edge + _EDGE]
                row = plgpu.broadcasted_iota(jnp.int32, fragment.shape, 0, layout=_LAYOUT)
                return jnp.where(row == enters, jnp.where(left_at < 0, 0, entering), moved)

            return shift

        return [shift_for(0), shift_for(1)]

    def product(
        self,
        fragments: Sequence[Fragment],
        meanwhile: Callable[[], Any],
        records: Sequence[Ref],
        inputs: Array | None = None,
    ) -> tuple[list[Fragment], Any]:
        """Multiplies every warpgroup's `fragments`, and then any `inputs`, by the weights.

        Each of `records` gets a copy of the last fragments, as many as it has room for. `meanwhile`
        is called while the tensor cores work. Returns the product as fragments, and the result of
        `meanwhile`.
        """
        (groups, _, rows, _), group = self.operand.shape, self.group
        matrix = self.matrices.at[group]
        plgpu.barrier_wait(self.read)
        plgpu.wait_smem_to_gmem(0, wait_read_only=True)
        store(self.operand.at[group], fragments)
        plgpu.commit_smem()
        plgpu.barrier_arrive(self.written)
        for record in records:
            count = record.shape[1] // (groups * UNITS)
            for index in range(count):
                source = self.operand.at[group, len(fragments) - count + index]
                plgpu.copy_smem_to_gmem(source, columns(record, group * count + index))

        def multiply(total: Ref) -> tuple[Array, Any]:
            plgpu.barrier_wait(self.written)
            if inputs is not None:
                plgpu.wgmma(total, inputs, matrix.at[groups * len(fragments) * UNITS :])
            for index in range(groups * len(fragments)):
                weights = matrix.at[pl.ds(index * UNITS, UNITS)]
                plgpu.wgmma(total, self.operand.at[divmod(index, len(fragments))], weights)
            other = meanwhile()
            return total[...], other

        width = matrix.shape[1]
        total, other = pl.run_scoped(multiply, plgpu.ACC((rows, width), jnp.float32))
        plgpu.barrier_arrive(self.read)
        return [total[:, start : start + UNITS] for start in range(0, width, UNITS)], other


def launch(
    body: Callable[..., None],
    front: KernelWavefront,
    matrix: Float[Array, "D S N"],
    by_direction: Any,
    by_sweep: Any,
    outputs: Any,
    *,
    groups: int,
    fragments: int,
    reverse: bool,
) -> Any:
    """Runs `body(block, by_direction, by_sweep, outputs)` for every direction and image.

    The last three are trees, which `body` gets as references to its own part of each array.

    Args:
      body: one warpgroup's work.
      front: the schedule.
      matrix: the weights of `Block.product`.
      by_direction: inputs whose leading axis is the direction.
      by_sweep: inputs whose leading axes are the direction and the image.
      outputs: the `jax.ShapeDtypeStruct` of each output of one sweep.
      groups: the number of warpgroups.
      fragments: how many fragments each gives to a product.
      reverse: whether this is the backward pass.
    """
    grid = jax.tree.leaves(by_sweep)[0].shape[:2]
    line = jax.ShapeDtypeStruct((groups, front.steps, 2, _EDGE, UNITS), jnp.float32)
    arguments, in_tree = jax.tree.flatten(((matrix, by_direction), by_sweep))
    results, out_tree = jax.tree.flatten((line, outputs))
    width = matrix.shape[2] // groups

    def sweep(*refs: Ref, matrices: Ref, shift_buffers: Ref, loaded: Ref, **shared: Ref) -> None:
        direction, image, group = map(lax.axis_index, ("direction", "image", "group"))
        common, own = jax.tree.unflatten(in_tree, refs[: len(arguments)])
        weights, common = jax.tree.map(lambda ref: ref.at[direction], common)
        own = own, jax.tree.unflatten(out_tree, refs[len(arguments) :])
        inputs, (line, outputs) = jax.tree.map(lambda ref: ref.at[direction, image], own)
        block = Block(
            front, reverse, line.at[group], matrices, shift_buffer=shift_buffers.at[group], **shared
        )
        weights = columns(weights, group, width)
        plgpu.copy_gmem_to_smem(weights, matrices.at[group], loaded.at[group])
        plgpu.barrier_wait(loaded.at[group])
        plgpu.barrier_arrive(block.read)
        body(block, common, inputs, outputs)
        plgpu.barrier_wait(block.read)
        plgpu.wait_smem_to_gmem(0)

    def shared_matrices(*shape: int) -> Any:
        return plgpu.SMEM((groups, *shape), matrix.dtype, transforms=_SHARED_LAYOUT)

    kernel = plgpu.kernel(
        sweep,
        out_type=[jax.ShapeDtypeStruct((*grid, *each.shape), each.dtype) for each in results],
        scratch_types={
            "matrices": shared_matrices(matrix.shape[1], width),
            "operand": shared_matrices(fragments, front.rows, UNITS),
            "shift_buffers": plgpu.SMEM((groups, front.rows + 1, UNITS), jnp.float32),
            "loaded": plgpu.Barrier(num_barriers=groups),
            "written": plgpu.Barrier(num_arrivals=groups),
            "read": plgpu.Barrier(num_arrivals=groups),
        },
        grid=grid,
        grid_names=("direction", "image"),
        num_threads=groups,
        thread_name="group",
        kernel_name="mdlstm_backward" if reverse else "mdlstm_forward",
        compiler_params=plgpu.CompilerParams(
            approx_math=True, lowering_semantics=plgpu.LoweringSemantics.Lane
        ),
    )
    return jax.tree.unflatten(out_tree, kernel(*arguments))[1]
