"""DINOv2 (Oquab et al., 2023), a vision transformer, with the weights of facebook/dinov2-small."""

import itertools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxtex.features.layers import Parameters, dense, gelu, normalise

PATCH = 14
TAPS = {"middle": 6, "late": 9, "last": 12}
"""The name of each group of tokens, and the number of blocks that come before it."""

_HEADS = 6
_BLOCK_PARTS = {
    "norm1": "norm1",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "output": "attention.output.dense",
    "norm2": "norm2",
    "expand": "mlp.fc1",
    "contract": "mlp.fc2",
}


def parameters(tensors: Mapping[str, np.ndarray]) -> Parameters:
    """Arranges the tensors of a checkpoint, with the blocks stacked for one loop."""

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return tensors[f"{name}.weight"].T, tensors[f"{name}.bias"]

    def block(name: str) -> dict[str, Any]:
        parts = {ours: pair(f"{name}.{theirs}") for ours, theirs in _BLOCK_PARTS.items()}
        for number, part in enumerate(("output", "contract"), 1):
            scale = tensors[f"{name}.layer_scale{number}.lambda1"]
            parts[part] = tuple(array * scale for array in parts[part])
        return parts

    blocks = [block(f"encoder.layer.{n}") for n in range(max(TAPS.values()))]
    starts = [0, *TAPS.values()]
    places = tensors["embeddings.position_embeddings"][0]
    side = round((len(places) - 1) ** 0.5)
    return {
        "patches": pair("embeddings.patch_embeddings.projection"),
        "class token": tensors["embeddings.cls_token"][0] + places[:1],
        "places": places[1:].reshape(side, side, -1),
        "stages": [
            jax.tree.map(lambda *arrays: np.stack(arrays), *blocks[first:last])
            for first, last in itertools.pairwise(starts)
        ],
        "norm": pair("layernorm"),
    }


def features(
    weights: Parameters, image: Float[Array, "H W 3"], stride: int = PATCH
) -> dict[str, Float[Array, "h w 384"]]:
    """The normalised patch tokens after each of `TAPS`.

    Args:
      weights: from `parameters`.
      image: RGB, standardised as ImageNet is. Its sides are multiples of `stride`.
      stride: the side of the square that becomes one token. It is resized to the network's patch.

    Returns:
      A grid of (H / stride, W / stride) tokens for each tap.
    """
    rows, columns = (side // stride for side in image.shape[:2])
    resized = jax.image.resize(image, (rows * PATCH, columns * PATCH, 3), "linear", antialias=False)
    patches = resized.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 3, 1, 4)
    matrix, bias = weights["patches"]
    tokens = dense(patches.reshape(rows * columns, -1), (matrix.reshape(-1, len(bias)), bias))
    down, across = (_bicubic(len(weights["places"]), side) for side in (rows, columns))
    places = jnp.einsum("ya,xb,abf->yxf", down, across, weights["places"], precision="highest")
    tokens = jnp.concatenate([weights["class token"], tokens + places.reshape(tokens.shape)])
    grids = {}
    for name, stage in zip(TAPS, weights["stages"], strict=True):
        tokens = lax.scan(lambda x, block: (_block(x, block), None), tokens, stage)[0]
        grids[name] = normalise(tokens[1:], weights["norm"]).reshape(rows, columns, -1)
    return grids


def _bicubic(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix of PyTorch's bicubic resizing. JAX's has another kernel and edges."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d, a = np.abs(taps - centres[:, None]), -0.75
    kernel = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    return np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1)]).astype(np.float32)


def _block(tokens: Array, block: Parameters) -> Array:
    seen = normalise(tokens, block["norm1"])
    heads = tuple(
        dense(seen, block[part]).reshape(len(seen), _HEADS, -1).swapaxes(0, 1)
        for part in ("query", "key", "value")
    )
    attended = lax.map(lambda head: _attend(*head), heads)
    tokens += dense(attended.swapaxes(0, 1).reshape(tokens.shape), block["output"])
    hidden = gelu(dense(normalise(tokens, block["norm2"]), block["expand"]))
    return tokens + dense(hidden, block["contract"])


def _attend(queries: Array, keys: Array, values: Array) -> Array:
    scores = jnp.matmul(queries * queries.shape[1] ** -0.5, keys.T, precision="highest")
    weights = jnp.exp(scores - scores.max(1, keepdims=True))
    return jnp.matmul(weights, values, precision="highest") / weights.sum(1, keepdims=True)
