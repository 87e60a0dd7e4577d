"""A layer around the two kernels. XLA does all that is not recurrent, as large matrix products."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtex.mdlstm.cells import Cell
from jaxtex.mdlstm.kernel import passes
from jaxtex.mdlstm.kernel.plan import ROWS, UNITS, KernelWavefront, padded
from jaxtex.mdlstm.wavefront import DIRECTIONS

_LARGEST = float(jnp.finfo(jnp.float16).max)
_einsum = functools.partial(jnp.einsum, preferred_element_type=jnp.float32)


class Packed(NamedTuple):
    """Weights in the order of the kernels' fragments, with units and channels padded by zeros.

    The matrix's S = 2U + C rows are h_r and h_c of each of G warpgroups in turn, and then the
    inputs. Its N = 5U columns are the five gates of each warpgroup in turn.
    """

    matrix: Float[Array, "D S N"]
    bias: Float[Array, "D G 5 UNITS"]
    peepholes: Float[Array, "D G 4 UNITS"]
    output: Float[Array, "D K U"]


def fused_sweep(
    cell: Cell,
    weights: tuple[Array, Array, Array],
    images: Float[Array, "B H W C"],
    inside: Float[Array, "H W"] | float = 1.0,
) -> Float[Array, "B H W K"]:
    """Does what `sweep` does, with the same `Weights`. Where `inside` is 0, images are padding."""
    front = KernelWavefront(1, images.shape[1], images.shape[2], ROWS)
    mask = jnp.full(images.shape[1:3], inside, images.dtype)[None, :, :, None]
    mask = _skew(front, _to_directions(mask))[:, 0, ..., 0]
    images = jnp.clip(images, -_LARGEST, _LARGEST)  # The gates saturate well within float16.
    return _layer(cell, front, _pack(*weights), mask, _pad(images))


def _pad(array: Array) -> Array:
    *others, count = array.shape
    return jnp.pad(array, [(0, 0)] * len(others) + [(0, padded(count) - count)])


def _by_group(array: Float[Array, "*L N U"]) -> Float[Array, "*L G N UNITS"]:
    return _pad(array).reshape(*array.shape[:-1], -1, UNITS).swapaxes(-2, -3)


def _pack(gates: Array, peepholes: Array, output: Array) -> Packed:
    units = gates.shape[1]
    recurrent = _by_group(gates[..., : 2 * units].reshape(*gates.shape[:3], 2, units))
    sources = [recurrent.reshape(*gates.shape[:3], -1), _pad(gates[..., 2 * units : -1])]
    matrix = _by_group(jnp.concatenate(sources, -1).swapaxes(1, 3))
    bias = _by_group(gates[..., -1].swapaxes(1, 2))
    return Packed(matrix.reshape(*matrix.shape[:2], -1), bias, _by_group(peepholes), _pad(output))


def _skew(front: KernelWavefront, images: Float[Array, "D B H W C"]) -> Float[Array, "D B T R C"]:
    each = jax.vmap(jax.vmap(front.skew, (0, None)))
    return each(images[..., None, :], DIRECTIONS).swapaxes(-1, -2)


def _unskew(front: KernelWavefront, steps: Float[Array, "D B T R C"]) -> Float[Array, "D B H W C"]:
    each = jax.vmap(jax.vmap(front.unskew, (0, None)))
    return each(steps.swapaxes(-1, -2), DIRECTIONS)[..., 0, :]


def _to_directions(array: np.ndarray | Array) -> Array:
    return jnp.broadcast_to(array, (len(DIRECTIONS), *array.shape))


def _outer(left: Float[Array, "D B T R M"], right: Float[Array, "D B T R N"]) -> Array:
    """Sums outer products over pixels. Each image's are summed first, so that all cores work."""
    left, right = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return _einsum("dbtrm,dbtrn->dbmn", left, right).sum(1)


def _forward(
    cell: Cell,
    front: KernelWavefront,
    weights: Packed,
    inside: Array,
    images: Array,
    training: bool = True,
) -> tuple[Array, Any]:
    x = _skew(front, _to_directions(images.astype(jnp.float16)))
    h, sources, saved = passes.forward(cell, front, *weights[:3], inside, x, training)
    outputs = _einsum("dbyxu,dku->byxk", _unskew(front, h), weights.output.astype(h.dtype))
    return outputs, (weights, inside, x, h, sources, saved)


def _backward(
    cell: Cell, front: KernelWavefront, kept: Any, d_outputs: np.ndarray | Array
) -> tuple[Packed, None, Array]:
    weights, inside, x, h, sources, saved = kept
    to_h, to_x = jnp.split(weights.matrix.swapaxes(1, 2), [sources.shape[-1]], 2)
    d_outputs = _skew(front, _to_directions(d_outputs.astype(jnp.bfloat16)))
    d_h = jnp.einsum("dbtrk,dku->dbtru", d_outputs, weights.output.astype(d_outputs.dtype))
    d_gates, d_peepholes = passes.backward(cell, front, to_h, weights.peepholes, inside, saved, d_h)
    # A constant input of 1 gives the bias's gradient. It is repeated 8 times to align the rows.
    ones = jnp.ones((*x.shape[:-1], 8), x.dtype)
    d_matrix = _outer(jnp.concatenate([sources, x, ones], -1), d_gates)
    d_weights = Packed(
        d_matrix[:, : weights.matrix.shape[1]],
        d_matrix[:, -1].reshape(weights.bias.shape),
        d_peepholes.sum((1, 4)),
        _outer(d_outputs, h),
    )
    d_x = _einsum("dbtrg,dgc->dbtrc", d_gates, to_x.astype(d_gates.dtype))
    return d_weights, None, _unskew(front, d_x).sum(0)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _layer(
    cell: Cell, front: KernelWavefront, weights: Packed, inside: Array, images: Array
) -> Array:
    return _forward(cell, front, weights, inside, images, training=False)[0]


_layer.defvjp(_forward, _backward)
