"""Made inputs of a given size and class count."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

import jaxtex
from jaxtex.data.mosaics import voronoi_cells
from jaxtex.io.outputs import write_image

SAMPLE_SIDE = 128


@dataclasses.dataclass(frozen=True)
class Case:
    """An RGB scene of tinted textures, its labels, and files of both. Each is made on first use."""

    height: int
    width: int
    classes: int
    root: Path

    def __str__(self) -> str:
        return f"{self.width}x{self.height}-{self.classes}"

    def capped(self, side: int) -> "Case":
        """The same case, with a height and width of at most `side`."""
        if max(self.height, self.width) <= side:
            return self
        return Case(min(self.height, side), min(self.width, side), self.classes, self.root)

    @functools.cached_property
    def samples(self) -> np.ndarray:
        greys = np.stack([*jaxtex.synthetic_textures(SAMPLE_SIDE).values()])[..., None]
        tints = np.random.default_rng(0).uniform(0.4, 1, (self.classes, 1, 1, 3))
        return (greys[np.arange(self.classes) % len(greys)] * tints).astype(np.uint8)

    @functools.cached_property
    def textures(self) -> dict[str, Any]:
        return {f"{index:03}": [sample] for index, sample in enumerate(self.samples)}

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """Class indices, in at least 8 cells."""
        zoom = -(-max(self.height, self.width) // 512)
        coarse = -(-self.height // zoom), -(-self.width // zoom)
        cells = voronoi_cells(np.random.default_rng(0), coarse, max(self.classes, 8))
        cells = (cells % self.classes).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
        return cells[: self.height, : self.width].copy()

    @functools.cached_property
    def guess(self) -> np.ndarray:
        """Labels that are wrong near the boundaries."""
        return np.roll(self.labels, (3, 5), (0, 1))

    @functools.cached_property
    def image(self) -> np.ndarray:
        rows, columns = np.ogrid[: self.height, : self.width]
        return self.samples[self.labels, rows % SAMPLE_SIDE, columns % SAMPLE_SIDE]

    @functools.cached_property
    def grey(self) -> np.ndarray:
        return np.asarray(jaxtex.grey(self.image)).astype(np.uint8)

    @functools.cached_property
    def codes(self) -> np.ndarray:
        return np.array(jaxtex.lbp_riu2(self.grey, grid=True))

    @functools.cached_property
    def folder(self) -> Path:
        """Holds image.png, mask.png, guess.png, and a file for each class in textures/."""
        folder = self.root / str(self)
        write_image(folder / "image.png", self.image)
        jaxtex.write_labels(folder / "mask.png", self.labels, range(self.classes))
        jaxtex.write_labels(folder / "guess.png", self.guess, range(self.classes))
        for name, (sample,) in self.textures.items():
            write_image(folder / "textures" / f"{name}.png", sample)
        return folder
