"""The labelled sets of the accuracy benchmark, each with its training data and its tests."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

import jaxtex
from experiments.datasets.vistex import TextureSet
from jaxtex.data import kth
from jaxtex.data.blobs import BlobSet
from jaxtex.io.folders import list_images


@dataclasses.dataclass(frozen=True)
class Task:
    """Training data and named tests, in which a truth holds the ids that a model gives.

    Attributes:
      images: the training images.
      masks: their masks or scribbles, with `ignore` where unlabelled.
      samples: whether each image shows one class.
      forest_pixels: how many labelled pixels the random forest trains on.
      tests: images and their truth, by the name of the test.
    """

    images: Sequence[np.ndarray]
    masks: Sequence[np.ndarray]
    ignore: int | None
    samples: bool
    forest_pixels: int
    tests: dict[str, tuple[Sequence[np.ndarray], Sequence[np.ndarray]]]

    def fit(self, method: str, **settings: Any) -> jaxtex.Model:
        """Trains one of our methods, as a user would."""
        if not self.samples:
            return jaxtex.fit(self.images, self.masks, self.ignore, method, **settings)
        textures: dict[str, list[np.ndarray]] = {}
        for image, mask in zip(self.images, self.masks, strict=True):
            textures.setdefault(f"{mask[0, 0]:03}", []).append(image)
        return jaxtex.fit_textures(textures, method, **settings)


def _from_samples(images: Sequence, indices: Sequence, pixels: int, tests: dict) -> Task:
    masks = [np.full(image.shape[:2], k + 1) for image, k in zip(images, indices, strict=True)]
    tests = {name: (list(mosaics), list(truth + 1)) for name, (mosaics, truth) in tests.items()}
    return Task(list(images), masks, None, True, pixels * len(set(indices)), tests)


def _vistex(config: ConfigDict, colour: bool) -> Task:
    data = TextureSet.read(config.vistex, config.textures, colour=colour, seed=config.seed)
    name = "VisTex" if colour else "grey VisTex"
    tests = {
        f"{name} quadrants": data.test_mosaics(config.mosaics),
        f"{name} Voronoi": data.voronoi_mosaics(config.mosaics),
    }
    return _from_samples(data.quarters[0], range(config.textures), config.forest_pixels, tests)


def _kth(config: ConfigDict) -> Task:
    blobs = BlobSet.read(kth.locate(config.kth), seed=config.seed)
    pairs = [(s, k) for k, samples in enumerate(blobs.samples["training"]) for s in samples]
    images, indices = zip(*pairs[:: config.kth_every], strict=True)
    tests = {"KTH blobs": blobs.mosaics("test", config.blob_mosaics)}
    return _from_samples(images, indices, config.forest_pixels, tests)


def _scribbled(config: ConfigDict, name: str, suffix: str) -> Task:
    folder = Path(config.labelled, name)
    image = jaxtex.read_image(folder / f"image.{suffix}")
    scribbles, truth = (
        jaxtex.read_labels(folder / f"{n}.{suffix}") for n in ("scribbles", "truth")
    )
    return Task([image], [scribbles], 0, False, scribbles.size, {name: ([image], [truth])})


def _coating(config: ConfigDict) -> Task:
    def read(part: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
        images, masks = (
            list_images(Path(config.labelled, "coating", part + s)) for s in ("", "_annot")
        )
        return [jaxtex.read_image(f)[..., 0] for f in images], list(map(jaxtex.read_labels, masks))

    return Task(*read("train"), None, False, 50_000, {"coating": read("test")})


TASKS: dict[str, Callable[[ConfigDict], Task]] = {
    "vistex": lambda config: _vistex(config, colour=True),
    "vistex-grey": lambda config: _vistex(config, colour=False),
    "kth": _kth,
    "food": lambda config: _scribbled(config, "food", "png"),
    "alloy": lambda config: _scribbled(config, "alloy", "tif"),
    "coating": _coating,
}
