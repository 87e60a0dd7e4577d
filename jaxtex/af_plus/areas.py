"""An area of an image: the evidence of its blocks, and one Potts model over all of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from jaxtex import backend
from jaxtex.af_plus import decision
from jaxtex.af_plus.decision import CELL, Cells, Context
from jaxtex.af_plus.panel import Panel, block_corners, block_shape, joined, joined_cells
from jaxtex.core.sources import Region
from jaxtex.features.extraction import ImageFeatures


class Block(NamedTuple):
    """A block that overlaps the region of an area.

    Attributes:
      corner: its top and left in the image.
      region: the overlap, in the image.
      keep: the overlap, in the block.
      shares: the evidence at its pixels.
      context: what the Potts model says of its cells.
    """

    corner: tuple[int, ...]
    region: Region
    keep: Region
    shares: Array
    context: Context


class Area:
    """Computes a panel's evidence once, so that it can be smoothed in several ways.

    Args:
      panel: the experts.
      features: those of the image.
      region: the part of the image that gets labels.
      covered: the part that the Potts model covers. It holds the region, and may pass the image.
      allowed: the classes that may be chosen.
    """

    def __init__(
        self,
        panel: Panel,
        features: ImageFeatures,
        region: Region,
        covered: Region,
        allowed: Any = True,
    ) -> None:
        self._origin = np.array([span.start for span in covered])
        end = np.minimum([span.stop for span in covered], features.shape)
        self._extent = (-((self._origin - end) // CELL)).astype(np.int32)
        self.block = block = block_shape(features.shape)
        corners = block_corners(map(slice, self._origin, end), block)
        self._parts = {c: part for c in corners if (part := _overlap(region, c, block))}

        def look(corner: tuple[int, ...]) -> tuple[Array | None, Cells]:
            shares, cells = backend.finished(panel.evidence(features, corner, block, allowed))
            return shares if corner in self._parts else None, cells

        shares, cells = zip(*backend.in_parallel(look, corners), strict=True)
        self._shares = dict(zip(corners, shares, strict=True))
        self._region, self._across = region, sum(y == corners[0][0] for y, _ in corners)
        self._cells = joined_cells(cells, self._across)

    def blocks(self, smoothing: Any, *, probabilities: bool = False) -> Iterator[Block]:
        """The blocks of the region, under a Potts model with this price of a boundary."""
        price = np.float32(smoothing)
        context = decision.context(self._cells, price, self._extent, probabilities=probabilities)
        planes = [backend.small_arrays().asarray(each) for each in context]
        height, width = (side // CELL + 2 for side in self.block)
        for corner, part in self._parts.items():
            top, left = (corner - self._origin) // CELL
            near = tuple(each[:, top : top + height, left : left + width] for each in planes)
            yield Block(corner, *part, self._shares[corner], near)

    def labels(self, smoothing: Any) -> np.ndarray:
        """The class indices of a region that starts at the image's top left."""
        blocks = self.blocks(smoothing)
        return self._joined(
            [np.asarray(_choose(block.shares, block.context))[None] for block in blocks]
        )[0]

    def shares(self) -> np.ndarray:
        """The (K, H, W) evidence of such a region, before any smoothing."""
        return self._joined([self._shares[corner] for corner in self._parts])

    def _joined(self, blocks: Sequence[Any]) -> np.ndarray:
        rows, columns = self._region
        return np.asarray(joined(blocks, self._across))[:, rows, columns]


_choose = jax.jit(decision.choose)


def _overlap(
    region: Region, corner: Sequence[int], block: Sequence[int]
) -> tuple[Region, Region] | None:
    """Where a block and a region overlap, if they do: in the image, and in the block."""
    (y, x), (height, width) = corner, block
    top, bottom = max(region[0].start, y), min(region[0].stop, y + height)
    left, right = max(region[1].start, x), min(region[1].stop, x + width)
    if top >= bottom or left >= right:
        return None
    return np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]
