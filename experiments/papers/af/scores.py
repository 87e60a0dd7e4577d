"""How the AF paper's experiments score labels, and the colour of each method's curves."""

from collections.abc import Iterator

import numpy as np
from ml_collections import ConfigDict
from scipy import ndimage

import jaxtex
from jaxtex.data.mosaics import Stack

PLAIN = "LBP (8,1)"
COLOURS = {
    PLAIN: "black",
    "AF L": "C0",
    "AF H": "C1",
    "AF LH": "C2",
    "AF PR": "C3",
    "AF LHPR": "C4",
    "af-plus": "C9",
}
NEAR = 8  # How many pixels from a boundary still count as near it.


def near_boundaries(truth: np.ndarray) -> np.ndarray:
    """Where another class is at most `NEAR` rows and columns away."""
    side = 2 * NEAR + 1
    return ndimage.minimum_filter(truth, side) != ndimage.maximum_filter(truth, side)


def segment(config: ConfigDict, model: jaxtex.Model, mosaics: Stack) -> Iterator[np.ndarray]:
    """The class indices that a model of `TextureSet.samples` gives each mosaic."""
    for image, truth in zip(*mosaics, strict=True):
        yield model.segment(image, np.unique(truth) + 1 if config.own_classes else None) - 1


def hits(config: ConfigDict, model: jaxtex.Model, mosaics: Stack) -> np.ndarray:
    """Whether each pixel of each mosaic is labelled correctly."""
    return np.stack(list(segment(config, model, mosaics))) == mosaics[1]
