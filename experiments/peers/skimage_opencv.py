"""Accumulative Filtering on scikit-image and OpenCV: the fastest peer that we know."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import scipy.fft
from skimage.feature import local_binary_pattern

from experiments.peers.operators import SIZES


def skimage_opencv(shape: tuple[int, int], classes: int = 30, window: int = 31) -> Callable:
    """Returns a function that does AF's work on a grey image, with random tables."""
    radius = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    masks = np.stack([radius <= f for f in SIZES] + [radius > f for f in SIZES])
    tables = np.random.default_rng(0).random((len(masks) + 1, 10, classes), np.float32)

    def segment(image: np.ndarray) -> np.ndarray:
        spectrum = scipy.fft.rfft2(image.astype("f4"))
        filtered = [image, *scipy.fft.irfft2(spectrum * masks, shape, workers=-1)]
        codes = (local_binary_pattern(one, 8, 1, "uniform").astype("u1") for one in filtered)
        cost: Any = sum(table.take(code, axis=0) for table, code in zip(tables, codes, strict=True))
        return _cheapest(cost, window)

    return segment


def search_trial(
    tables: Sequence[np.ndarray],
    codes: Sequence[np.ndarray],
    truth: np.ndarray,
    window: int,
    start: Any = 0,
) -> float:
    """Scores operators on one mosaic from their cached code maps. `start` is added to the costs."""
    costs = (table.take(code, axis=0) for table, code in zip(tables, codes, strict=True))
    return float(np.mean(_cheapest(sum(costs, start), window) == truth))


def _cheapest(cost: np.ndarray, window: int) -> np.ndarray:
    return cv2.boxFilter(cost, -1, (window, window), normalize=False).argmin(-1)
