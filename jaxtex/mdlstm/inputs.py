"""Brings pixels to the scale that a network trains on. Images have their channels last."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxtex.backend import exact_matmul
from jaxtex.limits import row_chunks

# Added to each variance that whitening divides by, so that it amplifies noise 20 times at most.
_VARIANCE_FLOOR = 0.0025


def _chunks(images: Iterable[np.ndarray]) -> list[np.ndarray]:
    return [image[rows] for image in images for rows in row_chunks(image.shape)]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Standardiser:
    """Brings each channel of the training images to mean 0 and deviation 1."""

    mean: Float[np.ndarray | Array, " C"]
    deviation: Float[np.ndarray | Array, " C"]

    @classmethod
    def of(cls, images: Iterable[np.ndarray]) -> Self:
        """Measures the mean and the deviation of each channel of some (H, W, C) images."""
        chunks = _chunks(images)
        count = sum(chunk[..., 0].size for chunk in chunks)
        mean = sum(chunk.sum((0, 1), np.float64) for chunk in chunks) / count
        deviation = np.sqrt(sum(((chunk - mean) ** 2).sum((0, 1)) for chunk in chunks) / count)
        flat = deviation <= 1e-6 * np.abs(mean)
        return cls(np.asarray(mean, "f4"), np.where(flat, 1, deviation).astype("f4"))

    def __call__(self, images: Any) -> Any:
        """Standardises (..., C) NumPy or JAX pixels, and returns float32 in the same shape."""
        shape = (1,) * (images.ndim - 1) + (-1,)
        return (images.astype("f4") - self.mean.reshape(shape)) / self.deviation.reshape(shape)


@dataclasses.dataclass(frozen=True)
class Whitener:
    """Standardises, and then takes the correlation out of the channels.

    Red, green and blue mostly repeat the brightness, so a network is slow to find their
    differences. `mixing` is symmetric and can be multiplied into the trained input weights.
    """

    standardiser: Standardiser
    mixing: Float[np.ndarray, "C C"]

    @classmethod
    def of(cls, images: Sequence[np.ndarray]) -> Self:
        """Measures the mean and the covariance of the channels of some (H, W, C) images."""
        standardiser, chunks = Standardiser.of(images), _chunks(images)
        pixels = (standardiser(chunk).reshape(-1, chunk.shape[-1]) for chunk in chunks)
        products = np.sum([part.T @ part for part in pixels], 0, np.float64)
        variances, axes = np.linalg.eigh(products / sum(chunk[..., 0].size for chunk in chunks))
        mixing = axes / np.sqrt(variances + _VARIANCE_FLOOR) @ axes.T
        return cls(standardiser, mixing.astype("f4"))

    def __call__(self, images: Any) -> Any:
        """Whitens (..., C) NumPy or JAX pixels, and returns float32 in the same shape."""
        return exact_matmul(self.standardiser(images), self.mixing)
