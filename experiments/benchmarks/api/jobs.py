"""What is timed. Each job takes a `Case`, prepares its inputs, and returns the call to time."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import jax
import numpy as np
import scipy.fft
from PIL import Image
from skimage.feature import local_binary_pattern
from skimage.filters.rank import windowed_histogram
from sklearn import metrics

import jaxtex
from experiments.benchmarks.api.cases import Case
from experiments.peers import cooccurrence, mixtures, plain_scan
from experiments.peers.operators import OPERATORS
from experiments.peers.pixel_classifiers import PEERS, PixelClassifier
from experiments.peers.skimage_opencv import skimage_opencv

Job = Callable[[Case], Callable[[], Any]]

WINDOW = 17
FOREST_PIXELS = 20_000


class Peer(NamedTuple):
    """The same job in another library.

    For a case larger than `side`, it is timed at that size and scaled up by the number of pixels.
    """

    name: str
    job: Job
    side: int = 1024


def _scipy_lowpass(image: np.ndarray, size: float) -> np.ndarray:
    radius = np.hypot(np.fft.fftfreq(len(image))[:, None], np.fft.rfftfreq(image.shape[1]))
    spectrum = scipy.fft.rfft2(image.astype("f4"), workers=-1)
    return scipy.fft.irfft2(spectrum * (radius <= size), image.shape, workers=-1)


def _likelihoods(case: Case) -> Callable:
    histograms = jaxtex.class_histograms(case.codes, case.labels, case.classes)
    return partial(jaxtex.likelihoods, [case.codes], [histograms], WINDOW)


def _box_filter(case: Case) -> Callable:
    table, codes = np.ones((10, case.classes), "f4"), case.codes
    return lambda: cv2.boxFilter(table.take(codes, 0), -1, (WINDOW, WINDOW))


def _counts(case: Case) -> Callable:
    labels, codes = case.labels, case.codes
    return lambda: np.bincount((labels.astype(int) * 10 + codes).ravel())


def _search(case: Case) -> Callable:
    stack = case.grey[None], case.labels[None].astype(np.int16)
    return partial(jaxtex.greedy_search, stack, stack, OPERATORS, stages=3)


def _network(case: Case) -> Callable:
    network, images = jaxtex.MDLSTM(classes=case.classes), case.image[None] / np.float32(255)
    variables = jax.jit(network.init)(jax.random.key(0), images[:, :1, :1])
    return partial(jax.jit(network.apply), variables, images)


def _plain_scan(case: Case) -> Callable:
    weights = plain_scan.plain_scan_weights(classes=case.classes)
    return partial(jax.jit(plain_scan.plain_scan), weights, case.image[None] / np.float32(255))


def _uncertainty(case: Case) -> Callable:
    shape = case.height, case.width, case.classes
    return partial(jaxtex.uncertainty, np.random.default_rng(0).random(shape, np.float32))


def _comparison(case: Case) -> Callable:
    names, path = dict(enumerate(case.textures)), case.folder / "figure.png"
    return lambda: jaxtex.comparison(case.image, case.labels, names).savefig(path)


def _pillow(name: str) -> Peer:
    def read(path: Path) -> np.ndarray:
        return np.asarray(Image.open(path))

    return Peer("Pillow", lambda c: partial(read, c.folder / name))


def _score(ours: Callable, theirs: Callable, **options: Any) -> tuple[Job, Peer]:
    peer = Peer(
        "scikit-learn", lambda c: partial(theirs, c.labels.ravel(), c.guess.ravel(), **options)
    )
    return lambda c: partial(ours, c.guess, c.labels), peer


_SCIPY = Peer("scipy.fft", lambda c: partial(_scipy_lowpass, c.grey, 0.1), 4096)

FUNCTIONS: dict[str, tuple[Job, Peer | None]] = {
    "grey": (
        lambda c: partial(jaxtex.grey, c.image),
        Peer("OpenCV", lambda c: lambda: cv2.cvtColor(c.image.astype("f4"), cv2.COLOR_RGB2GRAY)),
    ),
    "lowpass": (lambda c: partial(jaxtex.lowpass, c.grey, 0.1), _SCIPY),
    "highpass": (lambda c: partial(jaxtex.highpass, c.grey, 0.1), _SCIPY),
    "lbp_riu2": (
        lambda c: partial(jaxtex.lbp_riu2, c.grey),
        Peer("scikit-image", lambda c: partial(local_binary_pattern, c.grey, 8, 1, "uniform")),
    ),
    "encode": (lambda c: partial(jaxtex.encode, c.grey, OPERATORS), None),
    "local_histograms": (
        lambda c: partial(jaxtex.local_histograms, c.codes, 10, WINDOW),
        Peer(
            "scikit-image",
            lambda c: partial(windowed_histogram, c.codes, np.ones((WINDOW, WINDOW)), n_bins=10),
        ),
    ),
    "class_histograms": (
        lambda c: partial(jaxtex.class_histograms, c.codes, c.labels, c.classes),
        Peer("NumPy", _counts, 4096),
    ),
    "likelihoods": (_likelihoods, Peer("OpenCV", _box_filter, 4096)),
    "greedy_search": (_search, None),
    "bank": (lambda c: jaxtex.bank, None),
    "haralick": (
        lambda c: partial(jaxtex.haralick, c.grey),
        Peer(
            "scikit-image",
            lambda c: partial(cooccurrence.per_patch, cooccurrence.six_features, c.grey // 16),
            20,
        ),
    ),
    "gmm_hmrf": (
        lambda c: partial(jaxtex.gmm_hmrf, c.image, key=jax.random.key(0)),
        Peer("scikit-learn", lambda c: partial(mixtures.gmm_hmrf, c.image, 3), 128),
    ),
    "MDLSTM": (_network, Peer("plain scan", _plain_scan, 256)),
    "accuracy": _score(jaxtex.accuracy, metrics.accuracy_score),
    "confusion": _score(jaxtex.confusion, metrics.confusion_matrix),
    "iou": _score(jaxtex.iou, metrics.jaccard_score, average=None),
    "mean_iou": _score(jaxtex.mean_iou, metrics.jaccard_score, average="macro"),
    "area_quality": (lambda c: partial(jaxtex.area_quality, c.guess, c.labels), None),
    "uncertainty": (_uncertainty, None),
    "comparison": (_comparison, None),
    "read_image": (
        lambda c: partial(jaxtex.read_image, c.folder / "image.png"),
        _pillow("image.png"),
    ),
    "read_labels": (
        lambda c: partial(jaxtex.read_labels, c.folder / "mask.png"),
        _pillow("mask.png"),
    ),
    "write_labels": (
        lambda c: partial(jaxtex.write_labels, c.folder / "out.png", c.labels, range(c.classes)),
        Peer("Pillow", lambda c: partial(Image.fromarray(c.labels).save, c.folder / "out.png")),
    ),
    "read_textures": (lambda c: partial(jaxtex.read_textures, c.folder / "textures"), None),
    "BlobSet": (lambda c: partial(jaxtex.BlobSet.read, c.folder / "textures"), None),
    "blob_mosaics": (lambda c: partial(jaxtex.blob_mosaics, c.textures, 1, side=c.width), None),
    "synthetic_textures": (lambda c: partial(jaxtex.synthetic_textures, c.width), None),
}


def _forest(case: Case) -> Callable[[], PixelClassifier]:
    return partial(PEERS["forest"].fit, [case.image], [case.labels], None, FOREST_PIXELS)


def model_jobs(method: str, settings: Mapping[str, Any]) -> dict[str, tuple[Job, Peer | None]]:
    """Training on the scene and its mask, and then the calls on that model."""

    def fit(case: Case) -> Callable:
        path = case.folder / f"{method}.npz"
        return lambda: jaxtex.fit(case.image, case.labels, None, method, **settings).save(path)

    def call(name: str, case: Case) -> Callable:
        return partial(getattr(jaxtex.load(case.folder / f"{method}.npz"), name), case.image)

    peers = {
        "af-plus": Peer("forest", lambda c: partial(_forest(c)().segment, c.image), 512),
        "af": Peer("OpenCV", lambda c: partial(skimage_opencv(c.grey.shape, c.classes), c.grey)),
    }
    forest = Peer("forest", _forest, 4096) if method == "af-plus" else None
    jobs: dict[str, tuple[Job, Peer | None]] = {
        "fit and save": (fit, forest),
        "segment": (partial(call, "segment"), peers.get(method)),
        "probabilities": (partial(call, "probabilities"), None),
    }
    if method == "af-plus":
        jobs["novelty"] = partial(call, "novelty"), None
        jobs["fit_textures"] = lambda c: partial(jaxtex.fit_textures, c.textures, **settings), None
        jobs["load"] = lambda c: partial(jaxtex.load, c.folder / f"{method}.npz"), None
    return {f"{name}, {method}": job for name, job in jobs.items()}


def commands(backbone: str) -> dict[str, list[str]]:
    """Each command's arguments, in a case's folder."""
    training = ["--images=image.png", "--masks=mask.png", f"--backbone={backbone}"]
    return {
        "train": [*training, "--out=model.npz"],
        "segment": ["model.npz", "image.png", "--out=labels"],
        "evaluate": ["guess.png", "mask.png"],
        "info": ["model.npz"],
        "demo": [],
    }
