"""Sources of training batches. Each is a function of the step alone, so a run resumes exactly."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float

from jaxtex.data.bands import bands
from jaxtex.data.blobs import SIDE, Samples, blob_mosaics
from jaxtex.model import UNLABELLED

Batch = tuple[np.ndarray, np.ndarray]  # (B, H, W, C) images and (B, H, W) class indices.
Batches = Callable[[int], Batch]

_CENTRES = 4096  # The most crop centres to keep for a class in an image.
_FRESH, _FLIPS = 1, 2  # Keep random streams apart.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Standardiser:
    """Brings each channel of the training images to mean 0 and deviation 1."""

    mean: Float[np.ndarray, " C"]
    deviation: Float[np.ndarray, " C"]

    @classmethod
    def of(cls, images: Iterable[np.ndarray]) -> Self:
        blocks = [image[band] for image in images for band in bands(image.shape)]
        count = sum(block[..., 0].size for block in blocks)
        mean = sum(block.sum((0, 1), np.float64) for block in blocks) / count
        deviation = np.sqrt(sum(((block - mean) ** 2).sum((0, 1)) for block in blocks) / count)
        flat = deviation <= 1e-6 * np.abs(mean)
        return cls(np.asarray(mean, "f4"), np.where(flat, 1, deviation).astype("f4"))

    def __call__(self, images: Any) -> Any:
        """Takes NumPy or JAX arrays, channels last."""
        shape = (1,) * (images.ndim - 1) + (-1,)
        return (images.astype("f4") - self.mean.reshape(shape)) / self.deviation.reshape(shape)

    def batches(self, source: Batches) -> Batches:
        def standardised(step: int) -> Batch:
            images, labels = source(step)
            return self(images), labels

        return standardised


def shuffled(data: Batch, size: int, seed: int) -> Batches:
    """Goes through a fixed set again and again, in a new order each time."""
    images, labels = data

    def batch(step: int) -> Batch:
        first, offset = divmod(step * size, len(images))
        epochs = range(first, first + (offset + size - 1) // len(images) + 1)
        orders = [np.random.default_rng([seed, epoch]).permutation(len(images)) for epoch in epochs]
        chosen = np.concatenate(orders)[offset : offset + size]
        return images[chosen], labels[chosen]

    return batch


def fresh_mosaics(samples: Samples, size: int, seed: int, side: int = SIDE) -> Batches:
    """New blob mosaics for every step."""
    return lambda step: blob_mosaics(samples, size, (seed, _FRESH, step), side=side)


def crops(
    images: Sequence[np.ndarray], labels: Sequence[np.ndarray], size: int, seed: int
) -> Batches:
    """Random crops of images with masks or scribbles. Each class anchors equally many."""
    shape = np.minimum(np.max([mask.shape for mask in labels], 0), SIDE)
    anchors = _anchors(labels, np.random.default_rng(seed))

    def crop(rng: np.random.Generator) -> Batch:
        index, *anchor = rng.choice(anchors[rng.integers(len(anchors))])
        room = np.maximum(labels[index].shape - shape, 0)
        y, x = np.clip(anchor - rng.integers(shape), 0, room)
        window = np.s_[y : y + shape[0], x : x + shape[1]]
        padding = [(0, missing) for missing in shape - labels[index][window].shape]
        return (
            np.pad(images[index][window], [*padding, (0, 0)], "reflect"),
            np.pad(labels[index][window], padding, constant_values=UNLABELLED),
        )

    def batch(step: int) -> Batch:
        rng = np.random.default_rng([seed, _FRESH, step])
        pixels, masks = zip(*(crop(rng) for _ in range(size)), strict=True)
        return np.stack(pixels), np.stack(masks)

    return batch


def _anchors(labels: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """For each class, the image, row and column of some of its pixels."""
    found: dict[int, list[np.ndarray]] = {}
    for index, mask in enumerate(labels):
        for label in np.unique(mask[mask != UNLABELLED]):
            places = np.flatnonzero(mask == label)
            places = rng.choice(places, min(len(places), _CENTRES), replace=False)
            rows, columns = np.unravel_index(places, mask.shape)
            found.setdefault(label, []).append(np.c_[np.full_like(rows, index), rows, columns])
    return [np.concatenate(parts) for parts in found.values()]


def flipped(source: Batches, seed: int) -> Batches:
    """Mirrors each image at random, top to bottom and left to right."""

    def batch(step: int) -> Batch:
        images, labels = source(step)
        signs = np.random.default_rng([seed, _FLIPS, step]).choice([-1, 1], (len(images), 2))

        def flip(stack: np.ndarray) -> np.ndarray:
            return np.stack([one[::dy, ::dx] for one, (dy, dx) in zip(stack, signs, strict=True)])

        return flip(images), flip(labels)

    return batch
