"""Cuts images into tiles. Tiles come in only a few sizes, so that few programs are compiled."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jaxtex import backend
from jaxtex.core.patches import reflected
from jaxtex.core.sources import Region

MIN_SIDE = 64


class Tile(NamedTuple):
    """One piece of an image: `tile_costs(inputs, request)[keep]` are the costs of its `region`.

    Attributes:
      region: the rows and columns of the image that this tile gives results for.
      keep: where those results lie in the tile's output. The rest is margin or padding.
      inputs: what `tile_costs` takes: pixels, or any tree of arrays that the method prepared.
    """

    region: Region
    keep: Region
    inputs: Any


def all_of(image: Any) -> Region:
    """The region that covers an image."""
    return slice(0, image.shape[0]), slice(0, image.shape[1])


def bucket(length: int) -> int:
    """Rounds a length up to one of the standard sizes 64, 96, 128, 192, 256, 384 and so on."""
    power = max(MIN_SIDE, 1 << (length - 1).bit_length())
    return power * 3 // 4 if MIN_SIDE < length <= power * 3 // 4 else power


def side_within(memory: float, bytes_per_pixel: float) -> int:
    """The largest `bucket` size whose square fits in `memory` bytes, but at least `MIN_SIDE`."""
    side = MIN_SIDE
    while bucket(side + 1) ** 2 * bytes_per_pixel <= memory:
        side = bucket(side + 1)
    return side


def _spans(length: int, side: int, margin: int, align: int) -> list[tuple[slice, slice]]:
    """For each tile along one axis, the span that it gives results for and the span it reads."""
    if length <= side:
        return [(slice(0, length), slice(0, bucket(length)))]
    margin = math.ceil(margin / align) * align
    side = max(side, bucket(4 * margin))
    step = (side - 2 * margin) // align * align
    starts = range(0, max(length - side + step, 1), step)
    edges = [0, *(start + margin for start in starts[1:]), length]
    return [
        (slice(*region), slice(start, start + side))
        for region, start in zip(itertools.pairwise(edges), starts, strict=True)
    ]


def overlapping(
    shape: tuple[int, ...], side: int, margin: int, align: int = 1
) -> Iterator[tuple[Region, Region, Region]]:
    """Covers an image with tiles that each read `margin` pixels beyond their region.

    Yields each tile's `region` and `keep` (see `Tile`), and the part of the image that it reads.
    That starts at a multiple of `align`, and may reach past the bottom and the right.
    """
    spans = [_spans(length, side, margin, align) for length in shape[:2]]
    for (rows, read_rows), (columns, read_columns) in itertools.product(*spans):
        keep = (
            slice(rows.start - read_rows.start, rows.stop - read_rows.start),
            slice(columns.start - read_columns.start, columns.stop - read_columns.start),
        )
        yield (rows, columns), keep, (read_rows, read_columns)


def with_margin(image: Any, region: Region, shape: Sequence[int], reach: float) -> Tile:
    """The tile of pixels for one region.

    The region is padded to `shape` at its bottom and right, and then by `reach` on every side.
    Pixels beyond the image's borders are reflected.
    """
    margin = math.ceil(reach)
    rows, columns = (slice(margin, margin + span.stop - span.start) for span in region)
    origin = [span.start for span in region]
    return Tile(region, (rows, columns), reflected(image, origin, shape, margin))


def with_margins(image: Any, side: int, reach: float) -> Iterator[Tile]:
    """Covers an image with tiles of pixels, each with a margin of `reach`.

    A tile is at most `side` wide inside its margin. It is smaller if that suits the device's cache
    and the margin stays a small part of it.
    """
    side = min(side, max(2 * backend.forms().block, bucket(math.ceil(8 * reach))))
    for region, _, read in overlapping(image.shape, side, 0):
        yield with_margin(image, region, [span.stop - span.start for span in read], reach)
