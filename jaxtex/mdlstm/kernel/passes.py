"""The forward and the backward kernel. Their arrays are skewed: T steps of R rows.

The forward pass multiplies in float16, whose 11 bits keep the outputs close to the scan's. Errors
span far more than its range, so the backward pass multiplies in bfloat16. Sums, c and the cell are
float32 in both. A forward step prepares the next one's gates; the last prepares those of the
first, which holds no pixel, so that every entry of the outputs is written.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import ShapeDtypeStruct, lax
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Float

from jaxtex.mdlstm.cells import GATES, Cell
from jaxtex.mdlstm.kernel.block import Block, Fragment, Ref, columns, launch, load, store
from jaxtex.mdlstm.kernel.plan import UNITS, KernelWavefront

PEEPHOLES = GATES - 1
Saved = Float[Array, "D B G T 7 R UNITS"]  # What each warpgroup's cell read: the gates, c_r, c_c.


def forward(
    cell: Cell,
    front: KernelWavefront,
    matrix: Float[Array, "D S N"],
    bias: Float[Array, "D G 5 UNITS"],
    peepholes: Float[Array, "D G 4 UNITS"],
    inside: Float[Array, "D T R"],
    x: Float[Array, "D B T R C"],
    training: bool,
) -> tuple[Float[Array, "D B T R U"], Float[Array, "D B T R 2*U"] | None, Saved | None]:
    """Returns h. In `training`, also returns each step's h_r and h_c, and its `Saved` values.

    With U units, the matrix has S = 2U + C rows and N = 5U columns; see `layer.Packed`.
    """
    groups, steps, rows = bias.shape[1], front.steps, front.rows
    h, sources = (ShapeDtypeStruct((steps, rows, n * groups * UNITS), jnp.float16) for n in (1, 2))
    saved = ShapeDtypeStruct((groups, steps, GATES + 2, rows, UNITS), jnp.float32)
    outputs = (h, sources, saved) if training else (h, None, None)
    body = functools.partial(_forward, cell)
    arrays = matrix.astype(jnp.float16), (bias, peepholes, inside), x, outputs
    return launch(body, front, *arrays, groups=groups, fragments=2, reverse=False)


def backward(
    cell: Cell,
    front: KernelWavefront,
    transposed: Float[Array, "D N S"],
    peepholes: Float[Array, "D G 4 UNITS"],
    inside: Float[Array, "D T R"],
    saved: Saved,
    d_h: Float[Array, "D B T R U"],
) -> tuple[Float[Array, "D B T R 5*U"], Float[Array, "D B G 4 R UNITS"]]:
    """Returns the gates' errors, and each row's sum of the peepholes' gradients.

    `transposed` maps the N = 5U gates back to the S = 2U values of h_r and h_c.
    """
    groups = peepholes.shape[1]
    outputs = (
        ShapeDtypeStruct((front.steps, front.rows, transposed.shape[1]), jnp.bfloat16),
        ShapeDtypeStruct((groups, PEEPHOLES, front.rows, UNITS), jnp.float32),
    )
    body = functools.partial(_backward, cell)
    arrays = transposed.astype(jnp.bfloat16), (peepholes, inside), (saved, d_h), outputs
    return launch(body, front, *arrays, groups=groups, fragments=GATES, reverse=True)


def _forward(cell: Cell, block: Block, common: Any, x: Ref, outputs: Any) -> None:
    (*vectors, inside), (all_h, sources, saved) = common, outputs
    bias, peepholes = (_per_unit(block, ref) for ref in vectors)
    steps, zero = block.front.steps, block.zeros()

    def step(t: Array, carry: Any) -> Any:
        products, c_c, c_r, mask = carry
        following = lax.rem(t + 1, jnp.int32(steps))
        shift_h, shift_c = block.shifts(t)
        inputs = load(x.at[following])
        gates = [product + offset for product, offset in zip(products, bias, strict=True)]
        records = [all_h.at[t]]
        if saved is not None:
            store(saved.at[block.group, t], [*gates, c_r, c_c])
            records.append(sources.at[following])
        # Under `vjp` the cell has no calls to `custom_vjp`, which jax 0.11 cannot put in a kernel.
        (h, c), _ = jax.vjp(functools.partial(cell, inside=mask), gates, peepholes, c_r, c_c)
        products, (c_r, mask) = block.product(
            [shift_h(h), h],
            lambda: (shift_c(c), block.spread(inside.at[following], 0)),
            records,
            inputs,
        )
        return products, c, c_r, mask

    lax.fori_loop(jnp.int32(0), jnp.int32(steps), step, ([zero] * GATES, zero, zero, zero))


def _backward(cell: Cell, block: Block, common: Any, inputs: Any, outputs: Any) -> None:
    (vectors, inside), (saved, from_output), (all_d_gates, d_peepholes) = common, inputs, outputs
    peepholes = _per_unit(block, vectors)
    steps, zero = block.front.steps, block.zeros()

    def step(iteration: Array, carry: Any) -> Any:
        d_h, d_c, totals = carry
        t, own = steps - 1 - iteration, saved.at[block.group]
        *gates, c_r, c_c = (load(own.at[t, index]) for index in range(GATES + 2))
        d_h += load(columns(from_output.at[t], block.group)).astype(d_h.dtype)
        read = gates, peepholes, c_r, c_c, block.spread(inside.at[t], 0)
        plgpu.async_prefetch(own.at[jnp.maximum(t - 1, 0)])
        shift_h, shift_c = block.shifts(iteration)
        d_gates, gradients, d_c_r, d_c_c = _pull_back(cell, read, (d_h, d_c))
        # The barrier ends the cell's work here, which frees its registers.
        totals, d_c_c = lax.optimization_barrier((jax.tree.map(jnp.add, totals, gradients), d_c_c))
        (d_h_r, d_h_c), d_c = block.product(
            d_gates, lambda: d_c_c + shift_c(d_c_r), [all_d_gates.at[t]]
        )
        return d_h_c + shift_h(d_h_r), d_c, totals

    *_, totals = lax.fori_loop(
        jnp.int32(0), jnp.int32(steps), step, (zero, zero, [zero] * PEEPHOLES)
    )
    store(d_peepholes.at[block.group], totals)


def _per_unit(block: Block, ref: Ref) -> list[Fragment]:
    return [block.spread(ref.at[block.group, index], 1) for index in range(ref.shape[1])]


def _pull_back(cell: Cell, read: Any, errors: tuple[Fragment, Fragment]) -> Any:
    """The gradients of the cell's inputs, except its mask, given those of h and c.

    JAX's own backward pass would use `add_any` and reshapes between shardings, which Mosaic GPU
    lacks. So it is traced without shardings, and each `add_any` is replaced by a plain addition.
    """

    def pull_back(read: Any, errors: Any) -> Any:
        return jax.vjp(functools.partial(cell, inside=read[-1]), *read[:-1])[1](errors)

    unsharded = jax.tree.map(
        lambda fragment: ShapeDtypeStruct(fragment.shape, fragment.dtype), (read, errors)
    )
    with jax.disable_jit():
        traced, shapes = jax.make_jaxpr(pull_back, return_shape=True)(*unsharded)
    equations = [
        each.replace(primitive=lax.add_p) if each.primitive.name == "add_any" else each
        for each in traced.eqns
    ]
    program, fragments = traced.jaxpr.replace(eqns=equations), jax.tree.leaves((read, errors))
    results = jax.core.eval_jaxpr(program, traced.consts, *fragments)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)
