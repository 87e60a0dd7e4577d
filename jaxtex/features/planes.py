"""Brings pixels of any type and channel count to brightness and colour planes in fixed units."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtex.backend import exact_matmul
from jaxtex.ops.fusion import total

_OPPONENTS = np.array([[0.299, 1, -0.5], [0.587, -1, -0.5], [0.114, 0, 1]])
_COLOUR_PLANES = 8  # The most that images of other channel counts than 1 and 3 get.
_WHITE = 240  # The brightness of the brightest training pixels.
_SAMPLE_PIXELS = 2**16


class Planes(NamedTuple):
    """A linear map from a pixel's channels to its brightness, in about 0..255, and its colours.

    It holds all that features know of the training images. No label has a part in it.

    Attributes:
      mixing: each channel's weight in each plane.
      offset: what is added to each plane.
    """

    mixing: Float[Any, "C P"]
    offset: Float[Any, " P"]

    @classmethod
    def of(cls, images: Sequence[np.ndarray]) -> Self:
        """Opponent colours for RGB images, and principal components for other channel counts."""
        step = math.ceil(math.sqrt(sum(i[..., 0].size for i in images) / _SAMPLE_PIXELS))
        channels = images[0].shape[2]
        pixels = np.concatenate([i[::step, ::step].reshape(-1, channels) for i in images])
        pixels = pixels.astype(np.float64)
        mixing = _OPPONENTS if channels == 3 else _principal_components(pixels)
        planes = pixels @ mixing
        low, high = np.percentile(planes[:, 0], [0.1, 99.9])
        black = black_level(low, high)
        gain = _WHITE / (high - black or 1)
        zero = np.r_[black, np.zeros(2) if channels == 3 else np.median(planes[:, 1:], 0)]
        return cls((mixing * gain).astype(np.float32), (-zero * gain).astype(np.float32))

    def apply(self, pixels: Array) -> Float[Array, "P H W"]:
        """The planes of (H, W, C) pixels."""
        values = pixels.astype(jnp.float32)
        if values.shape[2] > 3:
            return exact_matmul(values, self.mixing).transpose(2, 0, 1) + self.offset[:, None, None]
        # For a few channels, a sum of terms is much faster than a matrix product.
        channels = zip(self.mixing, jnp.unstack(values, axis=-1), strict=True)
        terms = (weights[:, None, None] * channel[None] for weights, channel in channels)
        return sum(terms, self.offset[:, None, None])

    def rgb(self, pixels: Array) -> Float[Array, "H W 3"]:
        """Pixels as RGB in about 0..1. Of many colour planes, the first two are shown."""
        planes = self.apply(pixels)[:3]
        to_rgb = (np.linalg.inv(_OPPONENTS) / 255).astype(np.float32)
        return total(p[..., None] * row[None, None] for p, row in zip(planes, to_rgb, strict=False))


def standardising(image: Any) -> Callable[[Any], Any]:
    """The function that brings an image's pixels to a mean of 128 and a deviation of 40.

    The image may be a NumPy array, an `ImageView`, or a JAX array under `jit`.
    """
    step = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _SAMPLE_PIXELS))
    sample = image[::step, ::step].astype(np.float32)
    mean, deviation = sample.mean(), sample.std()
    gain = 40 / (deviation + (deviation == 0))
    return lambda pixels: (pixels.astype(np.float32) - mean) * gain + 128


def black_level(low: float, high: float) -> float:
    """The black level of values in a range.

    It is 0 normally, `low` for negative data, and one range below `low` for data with a large
    offset.
    """
    return low - float(np.clip(low, 0, high - low or np.inf))


def _principal_components(pixels: np.ndarray) -> np.ndarray:
    """The mean of the standardised channels, then the main ways in which they differ from it."""
    channels = pixels.shape[1]
    units = np.where(pixels.std(0) > 0, pixels.std(0), 1)
    standard = (pixels - pixels.mean(0)) / units
    rest = standard - standard.mean(1, keepdims=True)
    components = np.linalg.eigh(rest.T @ rest)[1][:, :0:-1][:, :_COLOUR_PLANES]
    return np.c_[np.full(channels, 1 / channels), components / channels**0.5] / units[:, None]
