"""Scenes: the pieces of labelled image that af-plus learns on, with their labels in folds.

Each fold is held out in turn. A fold is made of whole images where a class has labels in several,
and otherwise of whole strokes.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from jaxtex.core import patches
from jaxtex.core.ids import UNLABELLED
from jaxtex.core.segmenter import Examples
from jaxtex.core.tiling import bucket
from jaxtex.features.extraction import PIECE

FOLDS = 4

_MOST_PIXELS = 64 * PIECE**2  # Past this, scenes are drawn at random.


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """At most PIECE x PIECE pixels of training data.

    Attributes:
      image: its (H, W, C) pixels.
      labels: the class index of each pixel, or -1.
      folds: the fold of each labelled pixel, or -1.
      source: the number of its image. For a mosaic, it is the fold.
      altered: whether its focus and exposure were changed. Such a scene does not validate.
    """

    image: np.ndarray
    labels: np.ndarray
    folds: np.ndarray
    source: int
    altered: bool = False

    def labelled_squares(self) -> int:
        """How many 8x8 squares hold labels. Neighbouring pixels say little more than one does."""
        labelled = self.labels != UNLABELLED
        for axis, length in enumerate(labelled.shape):
            labelled = np.logical_or.reduceat(labelled, np.arange(0, length, 8), axis)
        return int(labelled.sum())


def are_scribbled(scenes: Sequence[Scene]) -> bool:
    """Whether most pixels have no label."""
    unlabelled = sum(np.count_nonzero(scene.labels == UNLABELLED) for scene in scenes)
    return bool(2 * unlabelled > sum(scene.labels.size for scene in scenes))


def cut_scenes(examples: Examples, rng: np.random.Generator) -> list[Scene]:
    """Scenes from images with masks or scribbles. They show every class."""
    usual = np.mean([math.prod(min(bucket(n), PIECE) for n in m.shape) for m in examples.labels])
    pieces = []
    for index, *corner in patches.choose_patches(
        examples.labels, PIECE, _MOST_PIXELS // int(usual), rng
    ):
        labels = examples.labels[index]
        # A scene at the edge moves inwards, so that it is no sliver. It keeps only its own labels.
        top, left = np.clip(np.subtract(labels.shape, PIECE), 0, corner)
        region = np.s_[top : top + PIECE, left : left + PIECE]
        own = labels[region].copy()
        own[: corner[0] - top] = own[:, : corner[1] - left] = UNLABELLED
        pieces.append((examples.images[index][region], own, index))
    sources = np.unique([index for _, _, index in pieces], return_inverse=True)[1]
    folds = _folds([labels for _, labels, _ in pieces], sources % FOLDS, examples.classes)
    parts = zip(pieces, folds, sources.tolist(), strict=True)
    return [Scene(image, labels, numbers, source) for (image, labels, _), numbers, source in parts]


def _folds(labels: Sequence[np.ndarray], by_image: np.ndarray, classes: int) -> list[np.ndarray]:
    """The fold of each labelled pixel, given the fold of each scene's image."""
    shown = np.zeros((FOLDS, classes), bool)
    for mask, fold in zip(labels, by_image, strict=True):
        shown[fold] |= np.bincount(mask.ravel() + 1, minlength=classes + 1)[1:] > 0
    in_one_fold = np.append(shown.sum(0) < 2, False)  # The last entry is for unlabelled pixels.
    folds = []
    for mask, fold in zip(labels, by_image, strict=True):
        by_strokes = _by_strokes(np.where(in_one_fold[mask], mask, UNLABELLED))
        folds.append(np.where(in_one_fold[mask] | (mask < 0), by_strokes, fold).astype(np.int8))
    return folds


def _by_strokes(labels: np.ndarray) -> np.ndarray:
    """Cuts each class into stripes of equal area. A stroke with at most half of it stays whole."""
    folds = patches.stripes(labels, FOLDS)
    for label in np.unique(labels[labels >= 0]):
        strokes, count = ndimage.label(labels == label, np.ones((3, 3)))
        inside = strokes > 0
        stroke = strokes[inside] - 1
        shares = np.bincount(stroke * FOLDS + folds[inside], minlength=count * FOLDS)
        shares = shares.reshape(count, FOLDS)
        is_small = shares.sum(1) <= len(stroke) / 2
        folds[inside] = np.where(is_small[stroke], shares.argmax(1)[stroke], folds[inside])
    return folds
