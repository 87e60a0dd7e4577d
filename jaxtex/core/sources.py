"""Images as sources that are read piece by piece, and sinks that results are written to.

A NumPy array, a memory map, and a zarr or h5py array are all sources and sinks. Nothing here reads
more of a source than the piece that is asked for.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from jaxtex import limits
from jaxtex.errors import InputError

Region = tuple[slice, slice]
"""The rows and the columns of a rectangle."""

_DEFAULT_AXES = {2: "YX", 3: "YXC"}


@runtime_checkable
class Source(Protocol):
    """Anything with a shape, a type and NumPy slicing."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, index: Any, /) -> Any: ...


@runtime_checkable
class Sink(Protocol):
    """Anything with a shape that takes assignment to a slice."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __setitem__(self, index: Any, values: Any, /) -> None: ...


@dataclasses.dataclass(frozen=True, eq=False)
class ImageView:
    """A source seen as an (H, W, C) image. `view[rows, columns]` reads a NumPy array.

    Attributes:
      source: holds the pixels.
      axes: names the source's axes, with Y for rows, X for columns and C for channels.
      conversions: functions of (h, w, C) pixels, which are applied in turn to each piece read.
    """

    source: Source
    axes: str
    conversions: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()

    @classmethod
    def of(cls, image: Any, axes: str | None = None) -> Self:
        """Checks the shape and the type of an image, without reading it.

        Args:
          image: a source, or anything else that NumPy can make an array of.
          axes: the order of its axes, such as "CYX". The default is "YX" or "YXC".

        Returns:
          A view with no conversions.

        Raises:
          InputError: if it is not an image of real numbers, or is past `jaxtex.limits`.
        """
        is_source = isinstance(image, Source) and isinstance(image.dtype, np.dtype)
        source = image if is_source else np.asarray(image)
        shape = tuple(source.shape)
        is_real = np.can_cast(source.dtype, np.float64, "same_kind")
        if len(shape) not in _DEFAULT_AXES or 0 in shape or not is_real:
            raise InputError(f"an image is (H, W) or (H, W, C) numbers, not {shape} {source.dtype}")
        usual = _DEFAULT_AXES[len(shape)]
        if sorted(axes or usual) != sorted(usual):
            raise InputError(f"the axes of a {shape} image are some order of {usual}, not {axes}")
        sizes = dict(zip(axes or usual, shape, strict=True))
        limits.check_size(sizes["Y"], sizes["X"], sizes.get("C", 1))
        return cls(source, axes or usual)

    @functools.cached_property
    def _first_pixel(self) -> np.ndarray:
        return self[:1, :1]

    @property
    def shape(self) -> tuple[int, int, int]:
        """The height, the width and the channels, after the conversions."""
        height, width = (self.source.shape[self.axes.index(axis)] for axis in "YX")
        return height, width, self._first_pixel.shape[2]

    @property
    def dtype(self) -> np.dtype:
        """The type of the pixels, after the conversions."""
        return self._first_pixel.dtype

    def __getitem__(self, region: Region) -> np.ndarray:
        spans = {"Y": region[0], "X": region[1], "C": slice(None)}
        pixels = np.asarray(self.source[tuple(spans[axis] for axis in self.axes)])
        order = [self.axes.index(axis) for axis in "YXC" if axis in self.axes]
        pixels = np.atleast_3d(pixels.transpose(order))
        for convert in self.conversions:
            pixels = convert(pixels)
        return pixels

    def converted(self, convert: Callable[[np.ndarray], np.ndarray]) -> Self:
        """A view that also applies `convert`, which must treat each pixel independently."""
        return dataclasses.replace(self, conversions=(*self.conversions, convert))

    def chunks(self) -> Iterator[np.ndarray]:
        """The whole image, a few rows at a time."""
        return (self[rows, :] for rows in limits.row_chunks(self.shape))

    def read(self) -> np.ndarray:
        """The whole image as one array. An array that needs no conversion is not copied."""
        return np.concatenate(list(self.chunks())) if self.conversions else self[:, :]
