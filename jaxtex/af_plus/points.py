"""Draws the pixels that the experts train on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxtex.af_plus.scenes import Scene, are_scribbled
from jaxtex.core.ids import UNLABELLED

_PLAIN = 0.3  # The share of points that see the first view, beside that view's own share.
_POINTS_PER_CLASS = 1024
_FEWEST_POINTS, _MOST_POINTS = 32_768, 49_152


class Points(NamedTuple):
    """The scene, view, place, class and fold of some pixels. Unlabelled, the last two are -1."""

    scene: np.ndarray
    view: np.ndarray
    row: np.ndarray
    column: np.ndarray
    label: np.ndarray
    fold: np.ndarray

    @property
    def labelled(self) -> slice:
        """The labelled points, which come first."""
        return slice(0, np.count_nonzero(self.label != UNLABELLED))


def draw_points(
    scenes: Sequence[Scene], classes: int, views: int, rng: np.random.Generator
) -> Points:
    """Labelled pixels in a random order, and then as many unlabelled ones if most are so.

    Args:
      scenes: what to draw from.
      classes: the number of classes, which alone sets the number of labelled points.
      views: how many views each scene has. Each point gets one at random.
      rng: draws them.

    Returns:
      The points.
    """
    labels = np.concatenate([scene.labels.ravel() for scene in scenes])
    areas = np.bincount(labels - UNLABELLED)
    unlabelled, *groups = np.split(np.argsort(labels, stable=True), areas.cumsum()[:-1])
    total = int(np.clip(_POINTS_PER_CLASS * classes, _FEWEST_POINTS, _MOST_POINTS))

    def draw(pixels: np.ndarray, count: int) -> np.ndarray:
        """Even steps through the pixels miss no stroke that is longer than a step."""
        return pixels[((np.arange(count) + rng.random(count)) * len(pixels) // count).astype(int)]

    flat = rng.permutation(np.concatenate([*map(draw, groups, balanced_counts(areas[1:], total))]))
    if are_scribbled(scenes):
        flat = np.concatenate([flat, rng.permutation(draw(unlabelled, total))])
    starts = np.cumsum([0, *(scene.labels.size for scene in scenes)])
    scene = np.searchsorted(starts, flat, "right") - 1
    widths = np.array([each.labels.shape[1] for each in scenes])
    row, column = np.divmod(flat - starts[scene], widths[scene])
    folds = np.concatenate([each.folds.ravel() for each in scenes])[flat]
    view = rng.integers(views, size=len(flat)) * (rng.random(len(flat)) > _PLAIN)
    return Points(scene, view, row, column, labels[flat].astype(np.int32), folds)


def balanced_counts(areas: np.ndarray, total: int) -> list[int]:
    """Shares out points by the square roots of the classes' areas, so that a rare class counts."""
    shares = np.sqrt(areas) / np.sqrt(areas).sum()
    # Even a class of a few pixels gets a twentieth of an equal share.
    shares = np.maximum(shares, 0.05 / len(areas)) * (areas > 0)
    return np.diff(np.round(total * np.r_[0, shares.cumsum()] / shares.sum()).astype(int)).tolist()
