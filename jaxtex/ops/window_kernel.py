"""Window sums in one pass over memory, as a Pallas Mosaic GPU kernel.

A block walks down a strip of the image, and keeps each column's running sum in registers. Along the
row, it adds those sums to shifted copies of themselves through shared memory. Each addition doubles
the number of columns covered, so the work grows with the logarithm of the window. A row is stored
flat, so a shift by one pixel is a shift by K values.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Int32

Ref = Any

ROWS = 128
STRIP = 4096  # The sums that a block writes for each row.
_VECTOR = 256  # What a warpgroup reads at once: two values a thread.


def fused_sums(padded: Int32[Array, "Y X K"], window: int) -> Int32[Array, "H W K"]:
    """The sum of every window that lies inside the array. K must be even."""
    (height, width), depth = (length - window + 1 for length in padded.shape[:2]), padded.shape[2]
    held = STRIP + pl.cdiv((window - 1) * depth, _VECTOR) * _VECTOR
    rows = pl.cdiv(height, pl.cdiv(height, ROWS))
    grid = pl.cdiv(height, rows), pl.cdiv(width * depth, STRIP)

    def block(values: Ref, sums: Ref, line: Ref) -> None:
        top, left = lax.axis_index("rows") * rows, lax.axis_index("strip") * STRIP

        def read(y: Array | int) -> Array:
            return values[top + y, pl.ds(left, held)]

        def moved(array: Array, pixels: int, size: int = held) -> Array:
            """Shifts a row left by some pixels. Its end is undefined, but lies beyond the strip."""
            line[:held] = array
            return line[pl.ds(pixels * depth, size)]

        def step(y: Array, columns: Array) -> Array:
            columns += read(y + window) - read(y)
            runs, length = columns, 1
            for bit in f"{window:b}"[1:]:
                runs, length = runs + moved(runs, length), 2 * length
                if bit == "1":
                    runs, length = columns + moved(runs, 1), length + 1
            sums[top + y, pl.ds(left, STRIP)] = moved(runs, 0, STRIP)
            return columns

        above = lax.fori_loop(1, window, lambda y, total: total + read(y), read(0))
        lax.fori_loop(0, rows, step, above)

    shape = grid[0] * rows, grid[1] * STRIP
    below, right = shape[0] - height, pl.cdiv(shape[1] + held - STRIP, depth) - padded.shape[1]
    values = jnp.pad(padded, [(1, below), (0, right), (0, 0)])
    sums = plgpu.kernel(
        block,
        out_type=jax.ShapeDtypeStruct(shape, padded.dtype),
        scratch_types={"line": plgpu.SMEM((2 * held - STRIP,), padded.dtype)},
        grid=grid,
        grid_names=("rows", "strip"),
        kernel_name="window_sums",
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )(values.reshape(len(values), -1))
    return sums[:height, : width * depth].reshape(height, width, depth)
