"""Computes the feature groups of one image, for any rectangle of it.

A group with a stride of 1 is computed for just the rectangle that is asked for. A coarser group is
computed in large pieces, which are kept for the rectangles that follow. The pieces lie at places
that the image's size alone decides, so no way of tiling the image can change a feature.

A backbone's pieces overlap, and fade into each other. Its features depend on all of a piece, so an
abrupt change of piece would show as a seam.
"""

import dataclasses
import functools
import itertools
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxtex import backend
from jaxtex.core.patches import reflected
from jaxtex.core.tiling import bucket
from jaxtex.features.backbones import Backbone
from jaxtex.features.code_maps import CODE_MAPS, SHADES
from jaxtex.features.filters import FINE, RELATIVE, WIDE
from jaxtex.features.groups import FeatureGroup
from jaxtex.features.planes import Planes

BUILT_IN = (FINE, RELATIVE, WIDE, CODE_MAPS, SHADES)
PIECE = 512
ALIGNMENT = 16
"""The origin and the sides of a rectangle are multiples of this, the largest stride."""

_OVERLAP = 64
_PIECE_BYTES = 2**22  # About what one piece's features take.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Extractor:
    """The feature groups that are on offer, and the intensity range that they assume."""

    planes: Planes
    groups: tuple[FeatureGroup, ...] = dataclasses.field(metadata={"static": True})
    backbone: Backbone | None = dataclasses.field(metadata={"static": True})

    @property
    def strides(self) -> dict[str, int]:
        """The stride of each group, by name."""
        pretrained = self.backbone.strides if self.backbone else {}
        return {group.name: group.stride for group in self.groups} | pretrained

    def is_pretrained(self, name: str) -> bool:
        """Whether a group comes from the backbone."""
        return self.backbone is not None and name in self.backbone.strides

    def limited_to(self, names: Collection[str]) -> "Extractor":
        """Without the backbone and the user's groups, unless they give one of the named groups."""
        groups = tuple(group for group in self.groups if group in BUILT_IN or group.name in names)
        needs_backbone = any(map(self.is_pretrained, names))
        return Extractor(self.planes, groups, self.backbone if needs_backbone else None)


class ImageFeatures:
    """The features of one image. Threads may share it.

    Args:
      extractor: says what to compute.
      image: (H, W, C) pixels: a NumPy array, an `ImageView`, or a JAX array under `jit`.
      memory: about how many bytes of pieces to keep.
    """

    def __init__(self, extractor: Extractor, image: Any, memory: float = 2**28) -> None:
        self.extractor, self.image = extractor, image
        self._groups = {group.name: group for group in extractor.groups}
        self.shape, self.strides = tuple(image.shape[:2]), extractor.strides
        xp = jnp if isinstance(image, jax.Array) else backend.small_arrays()
        # The pieces hold no reference to this object, so that it is freed as soon as it is dropped.
        compute = functools.partial(_piece, extractor, image, xp)
        self._piece = functools.lru_cache(max(int(memory // _PIECE_BYTES), 16))(compute)
        self._lock = threading.Lock()

    def within(self, needs: Mapping[str, int], origin: Any, shape: Any) -> dict[str, Any]:
        """Some groups' features in a rectangle, which may reach past the image.

        Args:
          needs: for each group's name, how many of its cells to add around the rectangle.
          origin: the rectangle's top and left.
          shape: its height and width.

        Returns:
          For each name, (F, height / stride + 2 * border, width / stride + 2 * border) features.
        """
        return {name: self._group(name, border, origin, shape) for name, border in needs.items()}

    def whole(self, name: str, border: int = 0) -> Any:
        """One group's features in the whole image, as `within` gives them."""
        return self._group(name, border, (0, 0), aligned(self.shape))

    def _group(self, name: str, border: int, origin: Any, shape: Any) -> Any:
        group, stride = self._groups.get(name), self.strides[name]
        if group and stride == 1:
            pixels = reflected(self.image, origin, shape, group.margin + border)
            return _compute(group, pixels, self.extractor.planes)
        source = group or self.extractor.backbone
        cells = (
            np.arange(start // stride - border, (start + side) // stride + border)
            for start, side in zip(origin, shape, strict=True)
        )
        parts = (
            _parts(_spans(source, self.image.shape, axis), indices, stride, length)
            for axis, (indices, length) in enumerate(zip(cells, self.image.shape, strict=False))
        )
        terms = []
        for (down, rows, high), (across, columns, wide) in itertools.product(*parts):
            with self._lock:
                piece = self._piece(source, down, across)[name]
            near = piece[:, rows[0] : rows[-1] + 1].take(columns, 2).take(rows - rows[0], 1)
            terms.append(near * np.outer(high, wide)[None])
        return sum(terms[1:], terms[0])


def aligned(shape: Sequence[int]) -> list[int]:
    """A height and a width, rounded up to multiples of `ALIGNMENT`."""
    return [side + -side % ALIGNMENT for side in shape[:2]]


_Span = tuple[int, int]  # Where a piece starts along an axis, and how long it is.


def _spans(source: Any, shape: Sequence[int], axis: int) -> list[_Span]:
    """The pieces along an axis. They come in a few lengths, so that little is compiled."""
    if isinstance(source, FeatureGroup):
        side = PIECE if max(shape[:2]) > PIECE // 2 else PIECE // 2
        return [(start, side) for start in range(0, shape[axis], side)]
    side, overlap = PIECE // source.zoom, _OVERLAP // source.zoom
    starts = range(0, max(shape[axis] - overlap, 1), side - overlap)
    return [(start, min(bucket(shape[axis] - start), side)) for start in starts]


def _parts(
    spans: Sequence[_Span], cells: np.ndarray, stride: int, length: int
) -> Iterator[tuple[_Span, np.ndarray, np.ndarray]]:
    """Each piece that holds some of the cells, with their indices in it and its weight for them."""
    cells = cells.clip(0, (length - 1) // stride)
    centres = (cells + 0.5) * stride
    near = [(at, side) for at, side in spans if at < centres[-1] and at + side > centres[0]]
    depths = np.array([np.minimum(centres - at, at + side - centres).clip(0) for at, side in near])
    for (start, side), weights in zip(near, depths / depths.sum(0), strict=True):
        indices = (cells - start // stride).clip(0, side // stride - 1)
        yield (start, side), indices, weights.astype(np.float32)


def _piece(
    extractor: Extractor, image: Any, xp: Any, source: Any, down: _Span, across: _Span
) -> dict[str, Any]:
    """The features of a coarse group, or of all of a backbone's groups, in one piece."""
    origin, shape = zip(down, across, strict=True)
    if isinstance(source, FeatureGroup):
        pixels = reflected(image, origin, shape, source.margin)
        grids = {source.name: _compute(source, pixels, extractor.planes)}
    else:
        grids = source.compute(reflected(image, origin, shape, 0), extractor.planes)
    return {name: xp.asarray(grid) for name, grid in grids.items()}


@jax.jit
def _compute(group: FeatureGroup, pixels: Array, planes: Planes) -> Array:
    return group.compute(pixels, planes)
