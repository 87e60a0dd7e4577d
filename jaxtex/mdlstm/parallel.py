"""Splitting a batch over devices and hosts, or over the cores of one CPU."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxtex.mdlstm.network import MDLSTM
from jaxtex.model import UNLABELLED
from jaxtex.threads import WORKERS, in_parallel

# The most images to sweep at once.
CPU_PIECE = 4
ACCELERATOR_PIECE = 128


def in_pieces(function: Callable, params: Any, *batch: np.ndarray) -> Iterator[Any]:
    """`function(params, *piece)` for each piece of a batch, side by side on threads."""
    count = len(batch[0])
    on_cpu = jax.default_backend() == "cpu"
    size = min(CPU_PIECE, math.ceil(count / WORKERS)) if on_cpu else ACCELERATOR_PIECE

    def run(start: int) -> Any:
        piece = (array[start : start + size] for array in batch)
        return jax.block_until_ready(function(params, *piece))

    return in_parallel(run, range(0, count, size))


@functools.partial(jax.jit, static_argnums=0)
def _logits(network: MDLSTM, params: Any, images: np.ndarray) -> jax.Array:
    return network.apply({"params": params}, images)


def predict(network: MDLSTM, params: Any, images: np.ndarray) -> np.ndarray:
    """The logits of any number of (B, H, W, C) images, using every core."""
    return np.concatenate(list(in_pieces(functools.partial(_logits, network), params, images)))


@jax.jit
def _add(left: Any, right: Any) -> Any:
    return jax.tree.map(jnp.add, left, right)


class DataParallel:
    """Keeps a copy of the weights on each device, and gives each a share of every batch.

    With several processes, each must make the same calls with the same whole batches.
    """

    def __init__(self, devices: Sequence[jax.Device]) -> None:
        self.mesh = Mesh(np.array(devices), ("batch",))
        self.threaded = len(devices) == 1 and devices[0].platform == "cpu"

    def replicate(self, tree: Any) -> Any:
        """Puts arrays on every device."""
        return jax.tree.map(lambda array: self._put(np.asarray(array), P()), tree)

    def summed(self, function: Callable) -> Callable[[Any, np.ndarray, np.ndarray], Any]:
        """Spreads `function(params, images, labels)`, which returns sums over labelled pixels."""
        if self.threaded:
            piece = jax.jit(function)
            return lambda *arguments: functools.reduce(_add, in_pieces(piece, *arguments))

        @jax.jit
        @jax.shard_map(
            mesh=self.mesh, in_specs=(P(), P("batch"), P("batch")), out_specs=P(), check_vma=False
        )
        def sharded(*arguments: Any) -> Any:
            return jax.lax.psum(function(*arguments), "batch")

        return lambda params, images, labels: sharded(
            params, self._split(images, 0), self._split(labels, UNLABELLED)
        )

    def _split(self, array: np.ndarray, fill: int) -> jax.Array:
        padding = [(0, -len(array) % self.mesh.size)] + [(0, 0)] * (array.ndim - 1)
        return self._put(np.pad(array, padding, constant_values=fill), P("batch"))

    def _put(self, array: np.ndarray, spec: P) -> jax.Array:
        sharding = NamedSharding(self.mesh, spec)
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])
