"""Random changes of exposure, noise and focus, so that experts do not rely on them needlessly."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import ndimage

from jaxtex.features.planes import black_level

VIEWS = 6
"""How many views of a scene there are. The first is the scene as it is."""

TURNED = 3
"""The view that the experts also see turned by a quarter."""

_GAIN, _CONTRAST, _GAMMA = 0.3, 0.35, 0.3  # Deviations of their logarithms, between views.
_LEVELS, _TOLD_APART = 64, 0.9  # Brightness tells a class apart if its levels find this share.
_MILD = 0.1  # The strength of the changes of exposure where it tells all classes apart.
_TINT, _RAMP, _NOISE = 0.016, 0.03, 0.02  # Deviations, as shares of the range from black to white.
_REGION_EXPOSURE = 0.28  # The deviation of log gain and log contrast in a mosaic's regions.
_REGION_FOCUS = 0.7  # The deviation of the share of the finest detail that is added to a region.


@dataclasses.dataclass(frozen=True)
class Exposure:
    """The black level, the white level and the type of the training images.

    `strength` scales how far the views' exposures stray.
    """

    black: float
    white: float
    dtype: np.dtype
    strength: float = 1.0

    @classmethod
    def of(cls, images: Sequence[np.ndarray]) -> Self:
        """Takes the levels from a sample of the pixels, so that a few outliers do not set them."""
        sample = np.concatenate([image[::7, ::7].ravel() for image in images])
        low, high = np.percentile(sample, [0.1, 99.9]).tolist()
        return cls(black_level(low, high), high, images[0].dtype)

    def suited_to(self, images: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> Self:
        """Keeps the exposure almost as it is if brightness alone tells every class apart.

        Strong changes would then hide the true cue. The experts would take the brightest phase in
        sight for the brightest class, and fail on an image that lacks that class.
        """
        classes = max(int(mask.max()) for mask in labels) + 1
        counts = np.zeros((classes, _LEVELS))
        for image, mask in zip(images, labels, strict=True):
            grey = _blurred(image.mean(2, np.float32))[mask >= 0]
            levels = (grey - self.black) * (_LEVELS / (self.white - self.black or 1))
            np.add.at(counts, (mask[mask >= 0], levels.clip(0, _LEVELS - 1).astype(int)), 1)
        shares = counts / counts.sum(1, keepdims=True)
        recalls = (shares * (shares.argmax(0) == np.arange(classes)[:, None])).sum(1)
        return dataclasses.replace(self, strength=_MILD) if recalls.min() > _TOLD_APART else self

    def view(self, image: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        """One of the `VIEWS` of an image.

        All but the first have another exposure, tint and ramp of light. View 1 is also noisy, 2
        blurred, 4 sharpened, and 5 both blurred and noisy. The last two have another gamma as well.
        """
        if number == 0:
            return image
        span, (height, width, channels) = self.white - self.black, image.shape
        pixels = image.astype(np.float32)
        if number in (2, 5):
            pixels = _blurred(pixels)
        if number == 4:
            pixels += rng.uniform(0.5, 1.5) * (pixels - _blurred(pixels))
        if number in (1, 5):
            noise = _NOISE * span * (1 if number == 1 else rng.uniform(0.5, 2))
            pixels += noise * rng.standard_normal(image.shape, np.float32)
        if number >= 4 and span:
            shares = ((pixels - self.black) / span).clip(0, None)
            pixels = self.black + span * shares ** math.exp(self.strength * rng.normal(0, _GAMMA))
        pixels = self._exposed(pixels, *np.exp(self.strength * rng.normal(0, [_GAIN, _CONTRAST])))
        down, across = rng.normal(0, _RAMP * span, 2)
        tint = rng.normal(0, _TINT * span, channels)
        pixels += np.linspace(-down, down, height, dtype=np.float32)[:, None, None]
        pixels += (np.linspace(-across, across, width)[:, None] + tint).astype(np.float32)
        return self._in_type(pixels)

    def altered_region(self, region: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A region of a mosaic with another focus, contrast and brightness."""
        pixels = region.astype(np.float32)
        pixels += np.clip(rng.normal(0, _REGION_FOCUS), -1, 1.5) * (pixels - _blurred(pixels))
        return self._in_type(self._exposed(pixels, *np.exp(rng.normal(0, _REGION_EXPOSURE, 2))))

    def _exposed(self, pixels: np.ndarray, gain: float, contrast: float) -> np.ndarray:
        mean = pixels[::3, ::3].mean((0, 1))
        shift = self.black + (mean - self.black - mean * contrast) * gain
        return pixels * np.float32(gain * contrast) + shift.astype(np.float32)

    def _in_type(self, pixels: np.ndarray) -> np.ndarray:
        if self.dtype.kind != "f":
            # Pixels saturate at the depth that the values use, whatever type they were saved in.
            limits, depth = np.iinfo(self.dtype), max(int(self.white).bit_length(), 8)
            pixels = pixels.round().clip(limits.min, min(limits.max, 2**depth - 1))
        return pixels.astype(self.dtype)


def _blurred(pixels: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        pixels = ndimage.convolve1d(pixels, [0.25, 0.5, 0.25], axis)
    return pixels
