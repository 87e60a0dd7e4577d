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

from jaxtex import backend
from jaxtex.backend import WORKERS, in_parallel
from jaxtex.core.ids import UNLABELLED
from jaxtex.mdlstm.batches import Batch
from jaxtex.mdlstm.network import MDLSTM

# The most images to sweep at once.
CPU_PIECE = 4
ACCELERATOR_PIECE = 128


@functools.partial(jax.jit, static_argnums=(0, 1))
def _on_one_device(function: Callable, network: MDLSTM, *arguments: Any) -> Any:
    return function(network, *arguments)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _on_mesh(mesh: Mesh, function: Callable, network: MDLSTM, *arguments: Any) -> Any:
    def share(*arguments: Any) -> Any:
        return jax.lax.psum(function(network, *arguments), "batch")

    specs = P(), P("batch"), P("batch")
    spread = jax.shard_map(share, mesh=mesh, in_specs=specs, out_specs=P(), check_vma=False)
    return spread(*arguments)


@jax.jit
def _add(left: Any, right: Any) -> Any:
    return jax.tree.map(jnp.add, left, right)


def _in_pieces(function: Callable, network: MDLSTM, params: Any, *batch: Any) -> Iterator:
    """`function(network, params, *piece)` for each piece of a batch, side by side on threads."""
    count = len(batch[0])
    on_cpu = backend.forms().threaded
    size = min(CPU_PIECE, math.ceil(count / WORKERS)) if on_cpu else ACCELERATOR_PIECE

    def run(start: int) -> Any:
        piece = (array[start : start + size] for array in batch)
        return jax.block_until_ready(_on_one_device(function, network, params, *piece))

    return in_parallel(run, range(0, count, size))


def _logits(network: MDLSTM, params: Any, images: np.ndarray | jax.Array) -> Any:
    return network.apply({"params": params}, images)


def predict(network: MDLSTM, params: Any, images: np.ndarray | jax.Array) -> np.ndarray:
    """The logits of any number of standardised (B, H, W, C) images, using every core.

    Args:
      network: the network.
      params: its weights, such as `Trained.params`.
      images: (B, H, W, C) floats.

    Returns:
      (B, H, W, K) logits, as a NumPy array.
    """
    return np.concatenate(list(_in_pieces(_logits, network, params, images)))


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

    def sum(self, function: Callable, network: MDLSTM, params: Any, batch: Batch) -> Any:
        """Runs `function(network, params, *batch)` on shares of a batch, and adds the results.

        The function must return sums over labelled pixels, since shares are padded with unlabelled
        images.
        """
        if self.threaded:
            return functools.reduce(_add, _in_pieces(function, network, params, *batch))
        shares = self._split(batch[0], 0), self._split(batch[1], UNLABELLED)
        return _on_mesh(self.mesh, function, network, params, *shares)

    def _split(self, array: np.ndarray | jax.Array, fill: int) -> jax.Array:
        if short := -len(array) % self.mesh.size:
            array = jnp.pad(array, [(0, short)] + [(0, 0)] * (array.ndim - 1), constant_values=fill)
        return self._put(array, P("batch"))

    def _put(self, array: np.ndarray | jax.Array, spec: P) -> jax.Array:
        sharding = NamedSharding(self.mesh, spec)
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])
