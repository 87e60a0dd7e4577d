"""The labelled sets of the benchmarks, each with its training data and its tests."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

import jaxtex
from experiments.datasets.vistex import TextureSet
from jaxtex import metrics
from jaxtex.data import kth
from jaxtex.data.blobs import BlobSet
from jaxtex.errors import InputError
from jaxtex.io.folders import list_images

MEMBRANE = 2  # The id of the membranes in `labelled/membranes`.


class Labelled(NamedTuple):
    """Images, and for each its truth, which holds the ids that a model gives."""

    images: Sequence[np.ndarray]
    truths: Sequence[np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """The training data of one fit, and its tests.

    Attributes:
      images: the training images.
      masks: their masks or scribbles.
      ignore: the value of unlabelled pixels, which are neither trained on nor scored.
      tests: the test images, by the name of the test.
      samples: whether each training image shows one class.
      thin_class: the id of a class whose own IoU is reported.
    """

    images: Sequence[np.ndarray]
    masks: Sequence[np.ndarray]
    ignore: int | None
    tests: dict[str, Labelled]
    samples: bool = False
    thin_class: int | None = None

    def fit(self, method: str, **settings: Any) -> jaxtex.Model:
        """Trains one of our methods, as a user would."""
        if not self.samples:
            return jaxtex.fit(self.images, self.masks, self.ignore, method, **settings)
        textures: dict[str, list[np.ndarray]] = {}
        for image, mask in zip(self.images, self.masks, strict=True):
            textures.setdefault(f"{mask[0, 0]:03}", []).append(image)
        return jaxtex.fit_textures(textures, method, **settings)

    def confusion(
        self, labels: Iterable[np.ndarray], truths: Iterable[np.ndarray]
    ) -> metrics.Confusion:
        """The counts of the labelled pixels, with the images pooled."""
        pairs = zip(labels, truths, strict=True)
        each = (metrics.confusion(*pair, ignore=self.ignore) for pair in pairs)
        return sum(each, metrics.Confusion())


def mean_iou(confusion: metrics.Confusion) -> float:
    """The mean IoU over the classes in the truth. A class that is only predicted is left out."""
    scores = confusion.iou
    return float(np.mean([scores[id_] for id_ in confusion.recall]))


def _folders(root: str) -> list[Path]:
    if not Path(root).is_dir():
        raise InputError(f"{root}: no such folder; docs/experiments.md lists the data")
    return sorted(path for path in Path(root).iterdir() if path.is_dir())


def suite_task(root: str, name: str, labels: str) -> Task:
    """A task of the suite, trained on its "scribbles" or on its "masks". Its test has its name."""
    if name not in (names := [folder.name for folder in _folders(root)]):
        raise InputError(f"there is no task {name!r}; {root} has {', '.join(names)}")

    def read(part: str, kind: str) -> Labelled:
        files = list_images(Path(root, name, part, "images"))
        masks = [jaxtex.read_labels(Path(root, name, part, kind, file.name)) for file in files]
        return Labelled([jaxtex.read_image(file) for file in files], masks)

    return Task(*read("train", labels), 0, {name: read("test", "masks")})


def _with_ids(mosaics: np.ndarray, indices: np.ndarray) -> Labelled:
    """Class index k gets the id k + 1, as it does in `fit_textures`."""
    return Labelled(list(mosaics), list(indices + 1))


def _from_samples(classes: Iterable[Sequence[np.ndarray]], tests: dict[str, Labelled]) -> Task:
    pairs = [(image, id_) for id_, images in enumerate(classes, 1) for image in images]
    masks = [np.broadcast_to(id_, image.shape[:2]) for image, id_ in pairs]
    return Task([image for image, _ in pairs], masks, None, tests, samples=True)


def _prague(config: ConfigDict) -> list[Task]:
    def read(folder: Path) -> Task:
        mosaic = jaxtex.read_image(folder / "mosaic.png")
        tests = {"Prague": Labelled([mosaic], [jaxtex.read_labels(folder / "truth.png")])}
        return _from_samples(jaxtex.read_textures(folder / "textures").values(), tests)

    return [read(folder) for folder in _folders(config.prague)[: config.prague_mosaics]]


def _vistex(config: ConfigDict, colour: bool) -> Task:
    data = TextureSet.read(config.vistex, config.textures, colour=colour, seed=config.seed)
    name = "VisTex" if colour else "grey VisTex"
    tests = {
        f"{name} quadrants": _with_ids(*data.test_mosaics(config.mosaics)),
        f"{name} Voronoi": _with_ids(*data.voronoi_mosaics(config.mosaics)),
    }
    return _from_samples(data.samples().values(), tests)


def _kth(config: ConfigDict, source: str) -> Task:
    blobs = BlobSet.read(kth.locate(config.kth), config.kth_split, config.seed)
    tests = {f"KTH blobs, from {source}": _with_ids(*blobs.mosaics("test", config.blob_mosaics))}
    if source == "masks":
        training = _with_ids(*blobs.mosaics("training", config.blob_training_mosaics))
        return Task(*training, None, tests)
    return _from_samples([each[:: config.kth_every] for each in blobs.samples["training"]], tests)


def _scribbled(config: ConfigDict, name: str, suffix: str) -> Task:
    folder = Path(config.labelled, name)
    image = jaxtex.read_image(folder / f"image.{suffix}")
    scribbles, truth = (
        jaxtex.read_labels(folder / f"{n}.{suffix}") for n in ("scribbles", "truth")
    )
    return Task([image], [scribbles], 0, {name: Labelled([image], [truth])})


def _coating(config: ConfigDict) -> Task:
    def read(part: str) -> Labelled:
        images, masks = (
            list_images(Path(config.labelled, "coating", part + s)) for s in ("", "_annot")
        )
        greys = [jaxtex.read_image(file)[..., 0] for file in images]
        return Labelled(greys, [jaxtex.read_labels(file) for file in masks])

    return Task(*read("train"), None, {"coating": read("test")})


def _membranes(config: ConfigDict) -> Task:
    folder = Path(config.labelled, "membranes")
    train, test = (jaxtex.read_image(folder / f"{n}.tif") for n in ("train", "test"))
    scribbles, truth = (jaxtex.read_labels(folder / f"{n}.png") for n in ("scribbles", "truth"))
    tests = {"membranes": Labelled([test], [truth])}
    return Task([train], [scribbles], 0, tests, thin_class=MEMBRANE)


def _spectral(config: ConfigDict) -> Task:
    """A random share of the labelled pixels trains, and the rest are scored."""
    scene = jaxtex.read_image(Path(config.spectral, "scene.tif"))
    truth = jaxtex.read_labels(Path(config.spectral, "truth.png"))
    labelled = np.random.default_rng(config.seed).permutation(np.flatnonzero(truth))
    trains = np.zeros(truth.shape, bool)
    trains.flat[labelled[: round(config.spectral_share * len(labelled))]] = True
    return Task([scene], [truth * trains], 0, {"spectral": Labelled([scene], [truth * ~trains])})


OTHER_SETS: dict[str, Callable[[ConfigDict], list[Task]]] = {
    "prague": _prague,
    "vistex": lambda config: [_vistex(config, colour=True)],
    "vistex-grey": lambda config: [_vistex(config, colour=False)],
    "kth-samples": lambda config: [_kth(config, "samples")],
    "kth-masks": lambda config: [_kth(config, "masks")],
    "food": lambda config: [_scribbled(config, "food", "png")],
    "alloy": lambda config: [_scribbled(config, "alloy", "tif")],
    "coating": lambda config: [_coating(config)],
    "membranes": lambda config: [_membranes(config)],
    "spectral": lambda config: [_spectral(config)],
}
"""The sets outside the suite. Where a set needs several fits, their scores are averaged."""
