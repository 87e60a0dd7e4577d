"""Haralick's features patch by patch, with scikit-image and mahotas."""

from collections.abc import Callable

import mahotas
import numpy as np
from skimage.feature import graycomatrix, graycoprops

_PROPERTIES = ("contrast", "energy", "homogeneity", "correlation", "dissimilarity", "ASM")
# Both count rows downward, so their second direction is our 135 degrees and their last our 45.
_OUR_ORDER = [0, 3, 2, 1]


def six_features(patch: np.ndarray) -> np.ndarray:
    """scikit-image's (4, 6) features of a patch that is quantised to 16 grey levels."""
    matrix = graycomatrix(patch, [1], np.arange(4) * np.pi / 4, 16, symmetric=True, normed=True)
    return np.stack([graycoprops(matrix, name)[0] for name in _PROPERTIES], -1)[_OUR_ORDER]


def thirteen_features(patch: np.ndarray, distance: int = 1) -> np.ndarray:
    """mahotas's (4, 13) features of a patch of quantised grey levels."""
    features = mahotas.features.haralick(patch, use_x_minus_y_variance=True, distance=distance)
    return features[_OUR_ORDER]


def per_patch(features: Callable, codes: np.ndarray, window: int = 9) -> np.ndarray:
    """Applies `six_features` or `thirteen_features` to the window around each pixel."""
    padded = np.pad(codes, window // 2, "reflect")
    patches = np.lib.stride_tricks.sliding_window_view(padded, (window, window))
    return np.array([[features(patch.copy()) for patch in row] for row in patches])
