"""The geometry of tiles: equal pieces in a few sizes, so that few programs are compiled."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jaxtex import backend
from jaxtex.core.patches import reflected
from jaxtex.core.sources import Region

MIN_SIDE = 64


class Tile(NamedTuple):
    """One piece of an image: `tile_costs(inputs, request)[keep]` are the costs of its `region`."""

    region: Region
    keep: Region
    inputs: Any


def all_of(image: Any) -> Region:
    """The region that covers an image."""
    return slice(0, image.shape[0]), slice(0, image.shape[1])


def bucket(length: int) -> int:
    """The next of 64, 96, 128, 192, 256, 384... at or above a length."""
    power = max(MIN_SIDE, 1 << (length - 1).bit_length())
    return power * 3 // 4 if MIN_SIDE < length <= power * 3 // 4 else power


def side_within(memory: float, bytes_per_pixel: float) -> int:
    """The largest `bucket` whose square fits in `memory` bytes, and at least the smallest."""
    side = MIN_SIDE
    while bucket(side + 1) ** 2 * bytes_per_pixel <= memory:
        side = bucket(side + 1)
    return side


def _spans(length: int, side: int, margin: int, align: int) -> list[tuple[slice, slice]]:
    """Along one axis: what each tile answers for, and what it reads."""
    if length <= side:
        return [(slice(0, length), slice(0, bucket(length)))]
    margin = math.ceil(margin / align) * align
    side = max(side, bucket(4 * margin))
    step = (side - 2 * margin) // align * align
    starts = range(0, max(length - side + step, 1), step)
    edges = [0, *(start + margin for start in starts[1:]), length]
    return [
        (slice(*answered), slice(start, start + side))
        for answered, start in zip(itertools.pairwise(edges), starts, strict=True)
    ]


def overlapping(
    shape: tuple[int, ...], side: int, margin: int, align: int = 1
) -> Iterator[tuple[Region, Region, Region]]:
    """Covers an image with tiles that read `margin` pixels more than they answer for.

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
    """The tile of a region, grown to `shape` and then by `reach` all round, in a mirrored image."""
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
