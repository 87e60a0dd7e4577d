"""Changes of light and of noise, for test images. Each keeps the type of its image."""

import numpy as np


def _as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.round(values).clip(0, np.iinfo(dtype).max).astype(dtype)


def noisy(images: np.ndarray, sigma: float, seed: int) -> np.ndarray:
    """Adds Gaussian noise, with `sigma` as a share of the type's range."""
    noise = np.random.default_rng(seed).standard_normal(images.shape, np.float32)
    return _as_type(images + sigma * np.iinfo(images.dtype).max * noise, images.dtype)


def lit(image: np.ndarray, left: float, right: float) -> np.ndarray:
    """Multiplies an image by a gain that changes evenly from its left edge to its right."""
    gains = np.linspace(left, right, image.shape[1])[:, None]
    return _as_type(np.atleast_3d(image) * gains, image.dtype).reshape(image.shape)
