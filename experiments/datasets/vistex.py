"""The MIT Vision Texture set (Picard et al., 1995), and the AF paper's mosaics of it."""

import dataclasses
import os
from pathlib import Path
from typing import Self

import numpy as np

from jaxtex.data.mosaics import Stack, quadrant_mosaics, quarters, voronoi_mosaics
from jaxtex.errors import InputError
from jaxtex.io.folders import texture_files
from jaxtex.io.images import read_image
from jaxtex.ops.intensity import grey

ARCHIVE = "http://vismod.media.mit.edu/pub/VisTex/VisTex.tar.gz"


@dataclasses.dataclass(frozen=True)
class TextureSet:
    """Textures of one size, each cut into quarters with separate uses.

    Mosaics come as stacks of images and of class indices.

    Attributes:
      names: the textures, in name order.
      quarters: (4, K, H, W) or (4, K, H, W, C): top-left, top-right, bottom-left, bottom-right.
      seed: seeds the mosaics.
    """

    names: tuple[str, ...]
    quarters: np.ndarray
    seed: int

    @classmethod
    def read(
        cls, folder: str | os.PathLike, count: int = 30, *, colour: bool = False, seed: int = 0
    ) -> Self:
        """Draws `count` textures from a built VisTex tree, or from any folder of equal images."""
        try:
            files = _draw(Path(folder), count, seed)
            images = [read_image(file) for file in files]
        except InputError as error:
            raise InputError(
                f"{error}; to get VisTex, unpack {ARCHIVE} and run its buildVisTex"
            ) from error
        if not colour:
            images = [rounded_grey(image) for image in images]
        for file, image in zip(files, images, strict=True):
            if image.shape != images[0].shape:
                raise InputError(f"{file}: is {image.shape}, but {files[0]} is {images[0].shape}")
        parts = np.stack([quarters(np.asarray(image)) for image in images], 1)
        return cls(tuple(file.stem for file in files), parts, seed)

    def training(self) -> Stack:
        """The top-left quarters."""
        images = self.quarters[0]
        return images, np.indices(images.shape[:3], np.int16)[0]

    def samples(self) -> dict[str, list[np.ndarray]]:
        """The top-left quarters, for `fit_textures`. Class index k gets the id k + 1."""
        return {f"{k:03} {name}": [self.quarters[0, k]] for k, name in enumerate(self.names)}

    def search_mosaics(self, count: int) -> Stack:
        """2x2 mosaics of the top-right quarters."""
        return quadrant_mosaics(self.quarters[1], count, self.seed + 1)

    def test_mosaics(self, count: int) -> Stack:
        """2x2 mosaics of the bottom-left quarters."""
        return quadrant_mosaics(self.quarters[2], count, self.seed + 2)

    def voronoi_mosaics(self, count: int) -> Stack:
        """Mosaics of five Voronoi cells from the bottom-right quarters."""
        return voronoi_mosaics(self.quarters[3], count, self.seed + 3)


def rounded_grey(image: np.ndarray) -> np.ndarray:
    """Grey in the image's own type, as the paper has it."""
    return np.round(np.asarray(grey(image))).astype(image.dtype)


def _draw(folder: Path, count: int, seed: int) -> list[Path]:
    official = [root / "Images" / "Reference" for root in (folder / "VisTex", folder)]
    root = next((path for path in official if path.is_dir()), folder)
    if not root.is_dir():
        raise InputError(f"{folder}: no such folder")
    files = sorted(file for group in texture_files(root).values() for file in group)
    if len(files) < count:
        raise InputError(f"{root}: has {len(files)} textures, not {count}")
    return [files[n] for n in sorted(np.random.default_rng(seed).permutation(len(files))[:count])]
