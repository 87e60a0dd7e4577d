"""Brings images to the type and the channels that a model was trained on."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from jaxtex.core.sources import ImageView
from jaxtex.errors import InputError
from jaxtex.ops.intensity import full_range, luma

_SAMPLE_PIXELS = 2**16


def as_image(image: Any, axes: str | None = None, channels: int | None = None) -> ImageView:
    """Checks an image, drops its alpha channel, and converts it to a type that JAX supports.

    Args:
      image: a source, or anything else that NumPy can make an array of.
      axes: the order of its axes, such as "CYX". The default is "YX" or "YXC".
      channels: how many channels the model takes. A second or fourth channel that is wholly opaque
        is dropped as alpha, unless the image has exactly this many.

    Returns:
      A view. Booleans become uint8, and floats become float32. 64-bit integers, which no camera
        writes, become the narrowest type that holds their values.

    Raises:
      InputError: if it is not an image, or has NaN or infinite pixels.
    """
    view = ImageView.of(image, axes)
    if view.dtype.kind in "iu" and view.dtype.itemsize == 8:
        view = _as_type(view, np.result_type(*map(np.min_scalar_type, _extremes(view))))
    may_be_alpha = view.shape[2] in (2, 4) and view.shape[2] != channels
    opaque = full_range(view.dtype)
    if may_be_alpha and all((chunk[..., -1] == opaque).all() for chunk in view.chunks()):
        view = view.converted(lambda pixels: pixels[..., :-1])
    if view.dtype.kind == "b":
        return view.converted(lambda pixels: pixels * np.uint8(255))
    if view.dtype.kind in "iu" and view.dtype.itemsize <= 4:
        return _as_type(view, view.dtype.newbyteorder("="))
    view = _as_type(view, np.dtype(np.float32))
    if not np.isfinite(_extremes(view)).all():
        raise InputError("the image has NaN or infinite pixels")
    return view


def _as_type(view: ImageView, dtype: np.dtype) -> ImageView:
    return view if view.dtype == dtype else view.converted(lambda pixels: pixels.astype(dtype))


def _extremes(view: ImageView) -> tuple[Any, Any]:
    """The least and the greatest value. Both are NaN if any value is."""
    ends = np.array([(chunk.min(), chunk.max()) for chunk in view.chunks()])
    return ends.min(), ends.max()


def _is_grey(view: ImageView) -> bool:
    return view.shape[2] == 1 or all((c[..., 1:] == c[..., :1]).all() for c in view.chunks())


def _sample(view: ImageView) -> np.ndarray:
    """About `_SAMPLE_PIXELS` pixels on an even grid over the image."""
    stride = math.ceil(math.sqrt(view.shape[0] * view.shape[1] / _SAMPLE_PIXELS))
    return view[::stride, ::stride].astype(np.float64)


@dataclasses.dataclass(frozen=True)
class IntensityRange:
    """The type, channel count and range of values of a model's training images."""

    dtype: str
    channels: int
    low: float
    high: float

    @classmethod
    def of(cls, images: Sequence[ImageView]) -> Self:
        """The range of training images. If their types differ, it uses those of the commonest."""
        types = [image.dtype.name for image in images]
        dtype = max(types, key=types.count)
        ends = np.array([_extremes(image) for image in images if image.dtype.name == dtype])
        channels = max(1 if _is_grey(image) else image.shape[2] for image in images)
        return cls(dtype, channels, float(ends.min()), float(ends.max()))

    def conform(self, image: ImageView, *, training: bool = False) -> ImageView:
        """Converts an image from `as_image` to this range's type and channels.

        Args:
          image: the image. It is checked here, and converted piece by piece as it is read.
          training: whether it is one of the images that the range was taken from.

        Returns:
          A view with this range's type and channels.

        Raises:
          InputError: if the image has other channels, or is in other units.
        """
        if training and image.shape[2] == 1 and self.channels == 3:  # Grey among colour images.
            image = image.converted(lambda pixels: pixels.repeat(3, -1))
        channels = image.shape[2]
        if channels != self.channels:
            if self.channels == 1 and _is_grey(image):
                image = image.converted(lambda pixels: pixels[..., :1])
            elif (self.channels, channels) != (1, 3):
                kind = {1: "grey", 3: "colour"}
                raise InputError(
                    f"the model takes {kind.get(self.channels, 'multi-channel')} images with "
                    f"{self.channels} channel{'s' * (self.channels > 1)}, but this "
                    f"{kind.get(channels, 'multi-channel')} image has {channels}"
                )
        ratio = full_range(self.dtype) / full_range(image.dtype)
        if not (training and image.dtype.name == self.dtype):
            self._check_range(image, ratio, training)
        if image.dtype.name == self.dtype and image.shape[2] == self.channels:
            return image
        return image.converted(lambda pixels: self._convert(pixels, ratio))

    def _convert(self, pixels: np.ndarray, ratio: float) -> np.ndarray:
        if pixels.dtype.name != self.dtype:
            pixels = pixels * ratio
            if np.issubdtype(self.dtype, np.integer):
                # Round to the nearest, so that an image converted from this type gets its own
                # values back. LBP codes depend on which neighbours are exactly equal.
                pixels = pixels.round().clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
            pixels = pixels.astype(self.dtype)
        return (
            pixels
            if pixels.shape[2] == self.channels
            else luma(pixels.astype(np.float32))[..., None]
        )

    def _check_range(self, image: ImageView, ratio: float, training: bool) -> None:
        """Refuses an image in other units, such as floats in 0..255 where 0..1 is expected."""
        if image.dtype.name == self.dtype == "uint8":
            return
        values = _sample(image) * ratio
        top = max(abs(self.low), abs(self.high))
        # In training, one class may be far brighter than those that the range was taken from.
        ceiling = max(top, full_range(self.dtype)) if training else top
        too_bright = np.percentile(np.abs(values), 90) > 8 * ceiling
        too_dark = np.ptp(values) > 0 and np.abs(values).max() < top / 12
        disjoint = not training and (values.min() > self.high or values.max() < self.low)
        if image.dtype.name == self.dtype:
            # In the model's own type, a dark image is accepted as a dark scene. The exception is
            # floats within 0..1 for a model of larger floats, which are probably in other units.
            too_dark = too_dark and image.dtype.kind == "f" and values.max() <= 1 < top
            disjoint = False
        if too_bright or too_dark or disjoint:
            raise InputError(
                f"this {image.dtype} image spans {values.min():g} to {values.max():g} in the "
                f"model's units, off the scale of its {self.dtype} training images, {self.low:g} "
                f"to {self.high:g}; save it as they were saved (floats count as 0 to 1)"
            )
