"""ConvNeXt (Liu et al., 2022), with the weights of timm/convnext_atto.d2_in1k."""

import itertools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxtex.features.layers import Parameters, dense, gelu, normalise
from jaxtex.ops.fusion import materialised, total

STRIDES = {"early": 4, "middle": 8, "last": 16}
"""The name and the stride of each of the first three stages. The fourth is not used."""

_DEPTHS = 2, 2, 6


def parameters(tensors: Mapping[str, np.ndarray]) -> Parameters:
    """Arranges the tensors of a checkpoint, with the blocks of each stage stacked for one loop."""

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        weight = tensors[f"{name}.weight"]
        if weight.ndim == 4:  # A convolution becomes a matrix, from (row, column, channel).
            weight = weight.transpose(2, 3, 1, 0).reshape(-1, len(weight))
        return weight, tensors[f"{name}.bias"]

    def block(name: str) -> Parameters:
        parts = {part: pair(f"{name}.{part}") for part in ("conv_dw", "norm", "mlp.fc1")}
        scale = tensors[f"{name}.gamma"]
        return parts | {"mlp.fc2": tuple(array * scale for array in pair(f"{name}.mlp.fc2"))}

    def stage(number: int) -> Parameters:
        name = f"stages.{number}"
        blocks = [block(f"{name}.blocks.{n}") for n in range(_DEPTHS[number])]
        return {
            "norm": pair(f"{name}.downsample.0" if number else "stem.1"),
            "merge": pair(f"{name}.downsample.1" if number else "stem.0"),
            "blocks": jax.tree.map(lambda *arrays: np.stack(arrays), *blocks),
        }

    return {name: stage(number) for number, name in enumerate(STRIDES)}


def features(weights: Parameters, image: Float[Array, "H W 3"]) -> dict[str, Array]:
    """The output of each stage.

    Args:
      weights: from `parameters`.
      image: RGB, standardised as ImageNet is. Its sides are multiples of 16.

    Returns:
      An (H / stride, W / stride, channels) grid for each of `STRIDES`.
    """
    grids, grid = {}, image
    for name in STRIDES:
        stage = weights[name]
        if grid is image:
            grid = normalise(_merge(grid, 4, stage["merge"]), stage["norm"])
        else:
            grid = _merge(normalise(grid, stage["norm"]), 2, stage["merge"])
        grid = grids[name] = lax.scan(lambda x, b: (_block(x, b), None), grid, stage["blocks"])[0]
    return grids


def _merge(grid: Array, side: int, layer: tuple) -> Array:
    """A convolution whose stride is its side."""
    rows, columns = len(grid) // side, grid.shape[1] // side
    squares = grid.reshape(rows, side, columns, -1).swapaxes(1, 2)
    return dense(squares.reshape(rows, columns, -1), layer)


def _block(grid: Array, block: Parameters) -> Array:
    # Shifted sums are several times faster on a CPU than XLA's depthwise convolution.
    (kernel, bias), (height, width, _) = block["conv_dw"], grid.shape
    padded = materialised(jnp.pad(grid, [(3, 3), (3, 3), (0, 0)]))
    offsets = zip(itertools.product(range(7), repeat=2), kernel, strict=True)
    mixed = total(padded[y : y + height, x : x + width] * w[None, None] for (y, x), w in offsets)
    seen = normalise(materialised(mixed + bias[None, None]), block["norm"])
    return grid + dense(gelu(dense(seen, block["mlp.fc1"])), block["mlp.fc2"])
