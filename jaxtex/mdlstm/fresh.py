"""Blob mosaics filled on the device, for a training that never sees a mosaic twice.

`blob_mosaics` is too slow to feed an accelerator. Here the regions' shapes are drawn once, and the
samples stay on the device, where one gather fills a batch with new classes, images and crops.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Integer, Shaped

from jaxtex.core.patches import fill
from jaxtex.data.blobs import SIDE, blob_regions
from jaxtex.errors import InputError
from jaxtex.mdlstm.batches import Batches

SHAPES = 4096


class _Store(NamedTuple):
    """All S samples in one array of pixels, class by class, and M layouts of regions."""

    pixels: Shaped[Array, "N C"]
    starts: Integer[Array, " S"]
    sizes: Integer[Array, "S 2"]
    firsts: Integer[Array, " K+1"]  # Each class's first sample.
    regions: Integer[Array, "M side side"]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _mosaics(
    count: int, max_regions: int, store: _Store, key: Array, step: Array
) -> tuple[Array, Array]:
    """`count` mosaics, of at most `max_regions` regions each."""
    keys, side = jax.random.split(jax.random.fold_in(key, step), 4), store.regions.shape[-1]
    regions = jax.random.choice(keys[0], store.regions, (count,))
    labels = jax.random.randint(keys[1], (count, max_regions), 0, len(store.firsts) - 1)
    sample = jax.random.randint(keys[2], labels.shape, *(store.firsts[labels + n] for n in (0, 1)))
    top, left = jnp.unstack(
        jax.random.randint(keys[3], (count, max_regions, 2), 0, store.sizes[sample] - side + 1),
        axis=-1,
    )
    width = store.sizes[sample, 1]
    at_pixels = jax.vmap(lambda values, regions: values[regions])
    corner = at_pixels(store.starts[sample] + top * width + left, regions)
    _, y, x = jnp.indices(regions.shape)
    images = store.pixels[corner + y * at_pixels(width, regions) + x]
    return images, at_pixels(labels, regions).astype(jnp.int16)


def fresh_mosaics(
    samples: Sequence[Sequence[np.ndarray]],
    size: int,
    seed: int,
    side: int = SIDE,
    shapes: int = SHAPES,
) -> Batches:
    """New mosaics for every step, from the (H, W, C) samples of each class."""
    rng = np.random.default_rng(seed)
    regions = np.stack([blob_regions(rng, side).astype(np.int16) for _ in range(shapes)])
    images = [fill(one, np.maximum(one.shape[:2], side)) for group in samples for one in group]
    sizes = np.array([image.shape[:2] for image in images])
    starts = np.cumsum([0, *sizes.prod(1)])
    if starts[-1] >= 2**31:
        raise InputError(f"the samples' {starts[-1]:,} pixels are past the limit of 2^31")
    pixels = np.concatenate([image.reshape(-1, image.shape[2]) for image in images])
    firsts = np.cumsum([0, *map(len, samples)])
    store = _Store(*map(jnp.asarray, (pixels, starts[:-1], sizes, firsts, regions)))
    return functools.partial(_mosaics, size, int(regions.max()) + 1, store, jax.random.key(seed))
