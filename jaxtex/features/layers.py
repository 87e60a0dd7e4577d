"""The layers that the pretrained networks share. Channels lie on the last axis."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxtex.backend import exact_matmul

Parameters = dict[str, Any]
"""A network's weights. Each layer is a pair of its weight and its bias."""


def dense(inputs: Array, layer: tuple[Any, Any]) -> Array:
    """A matrix product, and a bias."""
    matrix, bias = layer
    outputs = exact_matmul(inputs, matrix)
    return outputs + jnp.broadcast_to(bias, outputs.shape)


def normalise(inputs: Array, layer: tuple[Any, Any]) -> Array:
    """Layer normalisation."""
    gain, bias = (jnp.broadcast_to(array, inputs.shape) for array in layer)
    centred = inputs - inputs.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-6) * gain + bias


def gelu(inputs: Array) -> Array:
    """The exact GELU. `jax.nn.gelu` computes it through erfc, which is slower on a CPU."""
    return inputs * (0.5 + 0.5 * jax.lax.erf(inputs * 0.5**0.5))
