"""A single layer's logits for an image of any size, exactly, one tile at a time.

Every pixel depends on every other, so no margin would do. Instead each direction first walks the
tiles in its own order and notes the state that enters each. Any tile can then be done alone. This
doubles the work for an image of many tiles, and keeps two lines of state a tile and direction.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtex.backend import WORKERS, in_parallel
from jaxtex.core.sources import Source
from jaxtex.core.tiling import Tile, bucket, side_within
from jaxtex.mdlstm.cells import Cell
from jaxtex.mdlstm.kernel.plan import choose
from jaxtex.mdlstm.network import layer_weights
from jaxtex.mdlstm.sweep import sweep_tile
from jaxtex.mdlstm.wavefront import DIRECTIONS

Corner = tuple[int, int]


@jax.jit
def _directions(params: Mapping[str, Array]) -> list:
    return layer_weights(params).each_direction()


@jax.jit
def _total(outputs: list[Array], bias: Array) -> Array:
    return jnp.stack(outputs).sum(0)[:, :, 0] + bias[None, None]


@functools.partial(jax.jit, static_argnums=0)
def _fused(cell: Cell, params: Mapping[str, Array], pixels: Float[Array, "H W 1 C"]) -> Array:
    """The logits of an image that is one tile. The kernel takes no state from other tiles."""
    from jaxtex.mdlstm.kernel.layer import fused_sweep  # Pallas is slow to import.

    image, inside = pixels[:, :, 0, :-1], pixels[:, :, 0, -1]
    outputs = fused_sweep(cell, layer_weights(params), image[None], inside)
    return outputs[0] + params["bias_output"][None, None]


def logit_tiles(
    cell: Cell,
    params: Mapping[str, np.ndarray | Array],
    image: Source,
    standardise: Callable[[np.ndarray], np.ndarray],
    memory: float,
) -> Iterator[Tile]:
    """Tiles in row-major order, whose inputs are the logits of a `Layer` with these parameters."""
    weights, (_, classes, units) = _directions(params), params["w_output"].shape
    # The bytes for each pixel cover the four directions' inputs and outputs, their copies in the
    # order of the sweep, and the results that each of the caller's threads holds.
    side = side_within(memory, 4 * (8 * (image.shape[2] + 1) + (10 + 3 * WORKERS) * classes))
    tops, lefts = (range(0, length, side) for length in image.shape[:2])
    entering: dict[tuple[int, Corner, str], Array] = {}

    def pixels_at(corner: Corner) -> np.ndarray:
        part = image[corner[0] : corner[0] + side, corner[1] : corner[1] + side]
        height, width, channels = part.shape
        pixels = np.zeros((bucket(height), bucket(width), 1, channels + 1), np.float32)
        pixels[:height, :width, 0] = np.dstack([standardise(part), np.ones((height, width), "f4")])
        return pixels

    def run(corner: Corner, pixels: np.ndarray, k: int) -> tuple[Array, Array, Array]:
        edges = (
            entering.get((k, corner, name), np.zeros((length, 2, units, 1), np.float32))
            for name, length in (("above", pixels.shape[1]), ("before", pixels.shape[0]))
        )
        return jax.block_until_ready(sweep_tile(cell, weights[k], DIRECTIONS[k], pixels, *edges))

    def walk(k: int) -> None:
        dy, dx = DIRECTIONS[k].tolist()
        for y, x in list(itertools.product(tops[::dy], lefts[::dx]))[:-1]:
            _, last_row, last_column = run((y, x), pixels_at((y, x)), k)
            entering[k, (y + dy * side, x), "above"] = last_row
            entering[k, (y, x + dx * side), "before"] = last_column

    def logits_at(corner: Corner) -> Array:
        if len(tops) == len(lefts) == 1 and choose(cell, units, image.shape[2]).kernel:
            return _fused(cell, params, pixels_at(corner))
        results = in_parallel(functools.partial(run, corner, pixels_at(corner)), directions)
        return _total([outputs for outputs, _, _ in results], params["bias_output"])

    directions = range(len(DIRECTIONS))
    list(in_parallel(walk, directions))
    for y, x in itertools.product(tops, lefts):
        height, width = min(side, image.shape[0] - y), min(side, image.shape[1] - x)
        yield Tile(np.s_[y : y + height, x : x + width], np.s_[:height, :width], logits_at((y, x)))
