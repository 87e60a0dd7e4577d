"""Sources of training batches. Each is a function of the step alone, so a run resumes exactly.

Work on pixels is done on the device, so that an accelerator does not wait for NumPy.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxtex.core.ids import UNLABELLED
from jaxtex.core.patches import cut_labels, fill
from jaxtex.data.blobs import SIDE
from jaxtex.data.mosaics import Stack

Batch = tuple[np.ndarray | Array, np.ndarray | Array]  # Images and their labels.
Batches = Callable[[int], Batch]

_MAX_ANCHORS = 4096  # The most pixels of one class in one image that crops are placed around.
_CROPS, _FLIPS = 1, 2  # Part of each random seed, so that crops and flips are independent.


def shuffled(data: Stack, size: int, seed: int) -> Batches:
    """Goes through a fixed set again and again, in a new order each time."""
    images, labels = data

    def batch(step: int) -> Stack:
        first, offset = divmod(step * size, len(images))
        epochs = range(first, first + (offset + size - 1) // len(images) + 1)
        orders = [np.random.default_rng([seed, epoch]).permutation(len(images)) for epoch in epochs]
        chosen = np.concatenate(orders)[offset : offset + size]
        return images[chosen], labels[chosen]

    return batch


def crops(
    images: Sequence[np.ndarray], labels: Sequence[np.ndarray], size: int, seed: int
) -> Batches:
    """Random crops of images with masks or scribbles.

    Each crop contains an anchor: a labelled pixel of a class that is drawn uniformly, so that rare
    classes are seen as often as common ones.
    """
    shape = np.minimum(np.max([mask.shape for mask in labels], 0), SIDE)
    anchors = _anchors(labels, np.random.default_rng(seed))

    def crop(rng: np.random.Generator) -> Stack:
        index, *anchor = rng.choice(anchors[rng.integers(len(anchors))])
        room = np.maximum(labels[index].shape - shape, 0)
        y, x = np.clip(anchor - rng.integers(shape), 0, room)
        return fill(images[index][y:, x:], shape), cut_labels(labels[index], y, x, shape)

    def batch(step: int) -> Stack:
        rng = np.random.default_rng([seed, _CROPS, step])
        pixels, masks = zip(*(crop(rng) for _ in range(size)), strict=True)
        return np.stack(pixels), np.stack(masks)

    return batch


def _anchors(labels: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """For each class, the image, row and column of some of its pixels."""
    found: dict[int, list[np.ndarray]] = {}
    for index, mask in enumerate(labels):
        for label in np.unique(mask[mask != UNLABELLED]):
            places = np.flatnonzero(mask == label)
            places = rng.choice(places, min(len(places), _MAX_ANCHORS), replace=False)
            rows, columns = np.unravel_index(places, mask.shape)
            found.setdefault(label, []).append(np.c_[np.full_like(rows, index), rows, columns])
    return [np.concatenate(parts) for parts in found.values()]


def flipped(source: Batches, seed: int) -> Batches:
    """Mirrors each image at random, top to bottom and left to right."""

    def batch(step: int) -> Batch:
        images, labels = source(step)
        flips = np.random.default_rng([seed, _FLIPS, step]).choice([True, False], (len(images), 2))
        return _flip((images, labels), flips)

    return batch


@jax.jit
@jax.vmap
def _flip(pair: Batch, flips: Bool[Array, " 2"]) -> Batch:
    def flip(array: Array) -> Array:
        array = jnp.where(flips[0], array[::-1], array)
        return jnp.where(flips[1], array[:, ::-1], array)

    return jax.tree.map(flip, pair)


def mapped(function: Callable[[Array], Array], source: Batches) -> Batches:
    """Passes the images through a JAX function, such as a `Whitener`."""
    # The lambda is needed because `jit` hashes its function, and a `Whitener` cannot be hashed.
    compiled = jax.jit(lambda images: function(images))

    def batch(step: int) -> Batch:
        images, labels = source(step)
        return compiled(images), labels

    return batch
