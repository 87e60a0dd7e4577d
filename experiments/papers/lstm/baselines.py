"""The methods that Byeon and Breuel compare with, on the test mosaics."""

import functools
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy.optimize import linear_sum_assignment

import jaxtex
from experiments.common import runner
from experiments.papers.lstm import runs
from jaxtex.backend import in_parallel
from jaxtex.data.blobs import BlobSet
from jaxtex.data.mosaics import Stack
from jaxtex.progress import bars

HARALICK = {"haralick-gray": "grey Haralick", "haralick-color": "colour Haralick"}


def _haralick(config: ConfigDict, data: BlobSet, method: str, images: np.ndarray) -> np.ndarray:
    mosaics, masks = data.mosaics("training", config.haralick_mosaics, config.side)
    model = jaxtex.fit(mosaics, masks, method=method, progress=bars)
    return np.stack(list(in_parallel(model.segment, bars(list(images), method))))


def _gmm_hmrf(seed: int, test: Stack, classes: int, regions: int, blur: float) -> np.ndarray:
    """GMM-HMRF's labels for the test mosaics.

    It finds regions, not classes. So that figures can use the classes' colours, each region gets
    the index of a different class, chosen for the largest overlap with the truth.
    """

    def segment(mosaic: Stack) -> np.ndarray:
        image, truth = mosaic
        found = np.asarray(jaxtex.gmm_hmrf(image, regions, key=jax.random.key(seed), blur=blur))
        overlaps = np.zeros((regions, max(classes, regions)))
        np.add.at(overlaps, (found, truth), 1)
        return linear_sum_assignment(overlaps, maximize=True)[1][found]

    return np.stack(list(in_parallel(segment, bars(list(zip(*test, strict=True)), "GMM-HMRF"))))


def run(config: ConfigDict, data: BlobSet, workdir: Path) -> dict[str, np.ndarray]:
    """The class indices that each method gives the test mosaics."""
    test = runs.mosaics(config, data, "test")
    jobs = {
        name: (method, functools.partial(_haralick, config, data, method, test[0]))
        for method, name in HARALICK.items()
    } | {
        f"GMM-HMRF, K = {regions}" + (f", blur {blur:g}" if blur else ""): (
            f"gmm-hmrf-{regions}-{blur:g}",
            functools.partial(_gmm_hmrf, config.seed, test, len(data.names), regions, blur),
        )
        for regions, blur in config.gmm_hmrf
    }
    return {
        name: runner.array_step(workdir / "baselines" / f"{file}.npz", compute)
        for name, (file, compute) in jobs.items()
    }
