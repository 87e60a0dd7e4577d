"""What `jaxtex segment` does to one image: from its file to the files of its results."""

import contextlib
import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxtex.cli.area_table import pixel_counts
from jaxtex.cli.console import tile_bar
from jaxtex.cli.doubts import NovelPixels, doubts
from jaxtex.cli.selection import Selection
from jaxtex.core.ids import id_text, label_type
from jaxtex.core.sources import Region
from jaxtex.errors import naming
from jaxtex.io import outputs
from jaxtex.io.contents import Resolution
from jaxtex.io.images import read_with_resolution
from jaxtex.model.inference import Pieces
from jaxtex.model.model import Model, uncertainty
from jaxtex.plots.display import overlay


class Input(NamedTuple):
    """An image, and the part of it to segment, as `Selection.locate` gives it."""

    path: Path
    image: np.ndarray
    resolution: Resolution | None
    box: Region
    inside: np.ndarray | None


class Findings(NamedTuple):
    """What segmenting an image found, in the selected pixels.

    Attributes:
      counts: the pixels of each (id, class name).
      novel: the share of the pixels that are novel, if the model can tell.
      doubts: the reasons to distrust the labels.
    """

    counts: dict[tuple[str, str], int]
    novel: float | None
    doubts: list[str]


@dataclasses.dataclass(frozen=True)
class Job:
    """The model and the options that are applied to every image."""

    model: Model
    classes: list[str] | None
    memory: int
    selection: Selection

    def read(self, path: Path) -> Input:
        image, resolution = read_with_resolution(path)
        return Input(path, image, resolution, *self.selection.locate(path, image.shape))

    def write(self, source: Input, files: dict[str, Path]) -> Findings:
        """Segments an image and writes its results.

        `files` has a path for "labels" and for each other result that is wanted. The label file is
        written last, so a new one means that the image's other results are complete.
        """
        ids, colour_ids = self.model.ids, self.model.colour_ids
        # Pixels outside the selection get a value that no class has: 0 if that is free.
        outside = next(value for value in (0, *range(255, 0, -1), 256) if value not in ids)
        outside = 0xFFFFFF if outside and colour_ids and 0xFFFFFF not in ids else outside
        dtype = label_type([*ids, outside], colour_ids=colour_ids)
        labels = np.full(source.image.shape[:2], outside, dtype)
        pixels, novel = source.image[source.box], None
        if self.model.novelty_known:
            novel = NovelPixels(pixels.shape[:2], source.inside)
        with naming(source.path):
            if files.keys() & {"probabilities", "uncertainty"}:
                tiles = self.model.probability_tiles(
                    pixels, self.classes, self.memory, novelty=novel
                )
                self._label_from_probabilities(source, tiles, files, labels[source.box])
            else:
                tiles = self.model.label_tiles(pixels, self.classes, self.memory, novelty=novel)
                for region, tile in tile_bar(tiles, labels[source.box].size, source.path.name):
                    labels[source.box][region] = tile
        if source.inside is not None:
            labels[source.box][~source.inside] = outside
        if "overlay" in files:
            tinted = overlay(source.image, labels, ids, colour_ids=colour_ids)
            outputs.write_image(files["overlay"], tinted, source.resolution)
        outputs.write_labels(
            files["labels"], labels, ids, colour_ids=colour_ids, resolution=source.resolution
        )
        counts = pixel_counts(labels)
        classes = zip(ids, self.model.names, strict=True)
        areas = {(id_text(id_, colour_ids), name): counts.get(id_, 0) for id_, name in classes}
        share = novel.share if novel else None
        return Findings(areas, share, list(doubts(self.model, source.resolution, share)))

    def _label_from_probabilities(
        self, source: Input, tiles: Pieces, files: dict[str, Path], labels: np.ndarray
    ) -> None:
        """Fills the labels of the box, and writes the probabilities and the uncertainty."""
        shape, ids = source.image.shape[:2], np.array(self.model.ids, labels.dtype)
        uncertainties = np.zeros(shape, np.uint8)
        top, left = (side.start for side in source.box)
        with contextlib.ExitStack() as stack:
            write = None
            if path := files.get("probabilities"):
                writer = outputs.probability_writer(
                    path, shape, self.model.names, source.resolution
                )
                write = stack.enter_context(writer)
            for region, probabilities in tile_bar(tiles, labels.size, source.path.name):
                labels[region] = ids[probabilities.argmax(-1)]
                inside = True if source.inside is None else source.inside[region]
                if write:
                    kept = probabilities * np.atleast_3d(inside)
                    write(top + region[0].start, left + region[1].start, kept)
                if "uncertainty" in files:
                    uncertainties[source.box][region] = (
                        np.round(255 * uncertainty(probabilities)) * inside
                    )
        if "uncertainty" in files:
            outputs.write_image(files["uncertainty"], uncertainties, source.resolution)
