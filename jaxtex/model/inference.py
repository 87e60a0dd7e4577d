"""Runs a method over an image's tiles, and writes the results to sinks."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxtex.backend import in_parallel
from jaxtex.core.segmenter import NoveltyAware, Request, Segmenter
from jaxtex.core.sources import ImageView, Region, Sink
from jaxtex.core.tiling import Tile
from jaxtex.errors import InputError

Pieces = Iterator[tuple[Region, np.ndarray]]


def tile_results(
    segmenter: Segmenter, image: ImageView, request: Request, novelty: Sink | None
) -> Pieces:
    """Yields each tile's probabilities if they are asked for, and otherwise its class indices.

    If the request asks for novelty, each tile's is written to `novelty` before the tile is yielded.
    """

    def compute(tile: Tile) -> tuple[Region, Any]:
        results = _tile_result(segmenter, tile.inputs, request)
        return tile.region, jax.tree.map(lambda array: np.asarray(array)[tile.keep], results)

    for region, (values, novelties) in in_parallel(compute, segmenter.tiles(image, request)):
        if novelty is not None:
            novelty[region] = novelties
        yield region, values


@jax.jit
def _tile_result(segmenter: Segmenter, inputs: Any, request: Request) -> tuple[Array, Array | None]:
    novelty = None
    if request.novelty:
        assert isinstance(segmenter, NoveltyAware)
        novelty = segmenter.tile_novelty(inputs).astype(jnp.float32)
    if not request.probabilities:
        return segmenter.tile_labels(inputs, request).astype(jnp.uint8), novelty
    costs = request.restrict(segmenter.tile_costs(inputs, request))
    shares = jax.nn.softmax(-costs)
    # Rounding can give another class the same probability as the cheapest one. Raising the
    # cheapest to the next float keeps the argmax equal to the label.
    cheapest = jax.nn.one_hot(costs.argmin(-1), costs.shape[-1], dtype=bool)
    return jnp.where(cheapest, jnp.minimum(jnp.nextafter(shares, 2.0), 1.0), shares), novelty


def checked_sink(
    sink: Sink | None,
    shape: tuple[int, ...],
    dtype: type,
    values: Sequence[float] = (0.5,),
    name: str = "out",
) -> Any:
    """The user's sink for a result, or a new array if they gave none.

    Args:
      sink: what the user gave.
      shape: the result's shape.
      dtype: the type of a new array.
      values: values that the sink must hold exactly. The default rules out whole-number types.
      name: the sink's argument, for error messages.

    Returns:
      The sink or the array.

    Raises:
      InputError: if the sink has another shape, or would silently wrap or round one of `values`.
    """
    if sink is None:
        return np.empty(shape, dtype)
    if isinstance(given := getattr(sink, "dtype", None), np.dtype):
        for value, stored in zip(values, np.array(values).astype(given).tolist(), strict=True):
            if stored != value:
                raise InputError(f"`{name}` is {given}, which cannot hold {value}")
    if tuple(sink.shape) != shape:
        raise InputError(f"`{name}` has the shape {sink.shape}, but the result has {shape}")
    return sink


def collect(pieces: Pieces, sink: Sink) -> Any:
    """Writes pieces into a sink, and returns it."""
    for region, values in pieces:
        sink[region] = values
    return sink
