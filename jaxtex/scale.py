"""Brings images to the type and the channels that a model was trained on."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import ArrayLike

from jaxtex import limits
from jaxtex.data.bands import bands
from jaxtex.errors import InputError
from jaxtex.ops.intensity import full_range, luma

_SAMPLE_PIXELS = 2**16


def as_image(image: ArrayLike, channels: int | None = None) -> np.ndarray:
    """A checked (H, W, C) array without an alpha channel, in a type that JAX keeps.

    A second or fourth channel is alpha if it is wholly opaque, unless a model wants `channels`.
    64-bit integers, which no camera writes, count as the narrowest type that holds them.
    """
    pixels = np.asarray(image)
    is_real = np.can_cast(pixels.dtype, np.float64, "same_kind")
    if pixels.ndim not in (2, 3) or not pixels.size or not is_real:
        raise InputError(
            f"an image is (H, W) or (H, W, C) numbers, not {pixels.shape} {pixels.dtype}"
        )
    pixels = np.atleast_3d(pixels)
    limits.check_size(*pixels.shape)
    if pixels.dtype.kind in "iu" and pixels.itemsize == 8:
        narrowest = np.result_type(*map(np.min_scalar_type, (pixels.min(), pixels.max())))
        pixels = pixels.astype(narrowest)
    may_be_alpha = pixels.shape[2] in (2, 4) and pixels.shape[2] != channels
    if may_be_alpha and (pixels[..., -1] == full_range(pixels.dtype)).all():
        pixels = pixels[..., :-1]
    if pixels.dtype.kind == "b":
        return pixels * np.uint8(255)
    if pixels.dtype.kind in "iu" and pixels.itemsize <= 4:
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    pixels = pixels.astype(np.float32, copy=False)
    if not (np.isfinite(pixels.min()) and np.isfinite(pixels.max())):
        raise InputError("the image has NaN or infinite pixels")
    return pixels


def _is_grey(image: np.ndarray) -> bool:
    channels = np.moveaxis(image, -1, 0)
    return all(np.array_equal(channels[0], channel) for channel in channels[1:])


def _sample(image: np.ndarray) -> np.ndarray:
    stride = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _SAMPLE_PIXELS))
    return image[::stride, ::stride].astype(np.float64)


@dataclasses.dataclass(frozen=True)
class Scale:
    """The type, channel count and range of values of a model's training images."""

    dtype: str
    channels: int
    low: float
    high: float

    @classmethod
    def of(cls, images: Sequence[np.ndarray]) -> Self:
        """The scale of training images. Where their types differ, the commonest counts."""
        types = [image.dtype.name for image in images]
        dtype = max(types, key=types.count)
        typical = [image for image in images if image.dtype.name == dtype]
        return cls(
            dtype,
            channels=max(1 if _is_grey(image) else image.shape[2] for image in images),
            low=float(min(image.min() for image in typical)),
            high=float(max(image.max() for image in typical)),
        )

    def conform(self, image: np.ndarray, *, training: bool = False) -> np.ndarray:
        """An image from `as_image`, in this scale's units and channels."""
        channels = image.shape[2]
        if channels != self.channels and not (
            self.channels == 1 and (channels == 3 or _is_grey(image))
        ):
            kind = {1: "grey", 3: "colour"}
            raise InputError(
                f"the model takes {kind.get(self.channels, 'multi-channel')} images with "
                f"{self.channels} channel{'s' * (self.channels > 1)}, but this "
                f"{kind.get(channels, 'multi-channel')} image has {channels}"
            )
        ratio = full_range(self.dtype) / full_range(image.dtype)
        if channels != self.channels and _is_grey(image):
            image = image[..., :1]
        if not (training and image.dtype.name == self.dtype):
            self._check_range(image, ratio, training)
        if image.dtype.name == self.dtype and image.shape[2] == self.channels:
            return image
        return np.concatenate([self._convert(image[rows], ratio) for rows in bands(image.shape)])

    def _convert(self, pixels: np.ndarray, ratio: float) -> np.ndarray:
        if pixels.dtype.name != self.dtype:
            pixels = pixels * ratio
            if np.issubdtype(self.dtype, np.integer):  # Rounding restores the training set's ties.
                pixels = pixels.round().clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
            pixels = pixels.astype(self.dtype)
        return (
            pixels
            if pixels.shape[2] == self.channels
            else luma(pixels.astype(np.float32))[..., None]
        )

    def _check_range(self, image: np.ndarray, ratio: float, training: bool) -> None:
        """Refuses an image in other units, such as floats in 0..255 where 0..1 is expected."""
        if image.dtype.name == self.dtype == "uint8":
            return
        values = _sample(image) * ratio
        top = max(abs(self.low), abs(self.high))
        ceiling = max(top, full_range(self.dtype)) if training else top  # A class may be brighter.
        bright = np.percentile(np.abs(values), 90) > 8 * ceiling
        dark = np.ptp(values) > 0 and np.abs(values).max() < top / 12
        apart = not training and (values.min() > self.high or values.max() < self.low)
        if image.dtype.name == self.dtype:  # A dark frame is no mistake; floats in 0..1 may be.
            dark, apart = dark and image.dtype.kind == "f" and values.max() <= 1 < top, False
        if bright or dark or apart:
            raise InputError(
                f"this {image.dtype} image spans {values.min():g} to {values.max():g} in the "
                f"model's units, off the scale of its {self.dtype} training images, {self.low:g} "
                f"to {self.high:g}; save it as they were saved (floats count as 0 to 1)"
            )
