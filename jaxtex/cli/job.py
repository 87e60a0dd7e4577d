"""What `jaxtex segment` does to one image: from its file to the files of its results."""

import contextlib
import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxtex.cli.area import Area
from jaxtex.cli.console import tile_bar
from jaxtex.cli.shares import pixel_counts
from jaxtex.core.ids import id_text, label_type
from jaxtex.core.sources import Region
from jaxtex.errors import naming
from jaxtex.io import outputs
from jaxtex.io.contents import Resolution
from jaxtex.io.images import read_with_resolution
from jaxtex.model.model import Model, uncertainty
from jaxtex.plots.display import overlay


class Input(NamedTuple):
    """An image, and the part of it that counts, as `Area.locate` gives it."""

    path: Path
    image: np.ndarray
    resolution: Resolution | None
    box: Region
    inside: np.ndarray | None


@dataclasses.dataclass(frozen=True)
class Job:
    """What is done to every image."""

    model: Model
    classes: list[str] | None
    memory: int
    area: Area

    def read(self, path: Path) -> Input:
        image, resolution = read_with_resolution(path)
        return Input(path, image, resolution, *self.area.locate(path, image.shape))

    def write(self, source: Input, files: dict[str, Path]) -> dict[tuple[str, str], int]:
        """Segments an image into its files, the labels last. Returns the pixels of each class."""
        ids, colour_ids = self.model.ids, self.model.colour_ids
        blank = next(value for value in (0, *range(255, 0, -1), 256) if value not in ids)
        blank = 0xFFFFFF if blank and colour_ids and 0xFFFFFF not in ids else blank
        kind = label_type([*ids, blank], colour_ids=colour_ids)
        labels = np.full(source.image.shape[:2], blank, kind)
        with naming(source.path):
            if files.keys() & {"probabilities", "uncertainty"}:
                self._through_probabilities(source, files, labels[source.box])
            else:
                tiles = self.model.label_tiles(source.image[source.box], self.classes, self.memory)
                for region, tile in tile_bar(tiles, labels[source.box].size, source.path.name):
                    labels[source.box][region] = tile
        if source.inside is not None:
            labels[source.box][~source.inside] = blank
        if "overlay" in files:
            tinted = overlay(source.image, labels, ids, colour_ids=colour_ids)
            outputs.write_image(files["overlay"], tinted, source.resolution)
        outputs.write_labels(
            files["labels"], labels, ids, colour_ids=colour_ids, resolution=source.resolution
        )
        counts = pixel_counts(labels)
        classes = zip(ids, self.model.names, strict=True)
        return {(id_text(id_, colour_ids), name): counts.get(id_, 0) for id_, name in classes}

    def _through_probabilities(
        self, source: Input, files: dict[str, Path], labels: np.ndarray
    ) -> None:
        """Fills the labels of the box, and writes the probabilities and the uncertainty."""
        shape, ids = source.image.shape[:2], np.array(self.model.ids, labels.dtype)
        doubt = np.zeros(shape, np.uint8)
        top, left = (side.start for side in source.box)
        tiles = self.model.probability_tiles(source.image[source.box], self.classes, self.memory)
        with contextlib.ExitStack() as stack:
            write = None
            if path := files.get("probabilities"):
                writer = outputs.probability_writer(
                    path, shape, self.model.names, source.resolution
                )
                write = stack.enter_context(writer)
            for region, shares in tile_bar(tiles, labels.size, source.path.name):
                labels[region] = ids[shares.argmax(-1)]
                inside = True if source.inside is None else source.inside[region]
                if write:
                    kept = shares * np.atleast_3d(inside)
                    write(top + region[0].start, left + region[1].start, kept)
                if "uncertainty" in files:
                    doubt[source.box][region] = np.round(255 * uncertainty(shares)) * inside
        if "uncertainty" in files:
            outputs.write_image(files["uncertainty"], doubt, source.resolution)
