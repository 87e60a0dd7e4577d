"""Scenes: squares of labelled image, in two folds, that af-plus learns and validates on.

Masks and scribbles give scenes as they are, and each class in a scene is cut into the two folds.
Class samples show no boundaries, so scenes are mosaics, each of one half of the samples.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from jaxtex.data import patches
from jaxtex.data.mosaics import deal, voronoi_cells
from jaxtex.model import Examples
from jaxtex.ops.intensity import full_range

SIDE = 256

_MOST = 24
_REGIONS = (4, 8, 16)
_JITTER = 0.2  # Of log brightness and log contrast, between the regions of mosaics.
_FOCUS = 0.5  # Of the share of the finest detail that is added to a region.


@dataclasses.dataclass(frozen=True)
class Scene:
    """A SIDE x SIDE square of `image` from `origin`, with each pixel's class and fold, or -1."""

    image: np.ndarray
    origin: tuple[int, int]
    labels: np.ndarray
    folds: np.ndarray

    @property
    def extent(self) -> np.ndarray:
        """The height and width of the part that lies in the image."""
        return np.minimum(np.subtract(self.image.shape[:2], self.origin), SIDE).astype(np.int32)


def make_scenes(examples: Examples, rng: np.random.Generator) -> list[Scene]:
    """Scenes that show every class."""
    if examples.samples:
        return _mosaics(examples, rng)
    scenes = []
    for index, y, x in patches.choose_patches(examples.labels, SIDE, _MOST, rng):
        labels = patches.cut_labels(examples.labels[index], y, x, SIDE)
        scenes.append(Scene(examples.images[index], (y, x), labels, patches.stripes(labels, 2)))
    return scenes


def _mosaics(examples: Examples, rng: np.random.Generator) -> list[Scene]:
    folds = zip(*map(_split, examples.by_class()), strict=True)
    scenes = []
    for fold, parts in enumerate(folds):
        sizes = np.resize(_REGIONS, int(np.clip(examples.classes * 0.6, 6, 48)))
        sizes = sizes * math.ceil(2 * examples.classes / sizes.sum())
        for classes in deal(rng, examples.classes, sizes):
            cells = voronoi_cells(rng, (SIDE, SIDE), len(classes))
            image = np.empty((SIDE, SIDE, parts[0][0].shape[2]), parts[0][0].dtype)
            for cell, label in enumerate(classes):
                _paint(image, cells == cell, parts[label], rng)
            scenes.append(Scene(image, (0, 0), classes[cells], np.full_like(cells, fold, np.int16)))
    return scenes


def _split(samples: Sequence[np.ndarray]) -> tuple[Sequence[np.ndarray], ...]:
    """Alternate samples where there are enough, and otherwise the halves of each."""
    if len(samples) >= 4:
        return samples[::2], samples[1::2]
    return tuple(zip(*map(patches.halves, samples), strict=True))


def _paint(
    image: np.ndarray, region: np.ndarray, samples: Sequence[np.ndarray], rng: np.random.Generator
) -> None:
    """Fills a region from a sample, with a little change of focus, brightness and contrast."""
    if not region.any():
        return
    (box,) = ndimage.find_objects(region.astype(np.uint8))
    pixels = samples[rng.choice(len(samples))]
    for axis, side in enumerate(box):
        span, length = side.stop - side.start, pixels.shape[axis]
        positions = _start(span, length, rng) + np.arange(span)
        pixels = pixels.take(patches.fold_into(positions, length), axis)
    blurred = pixels = pixels.astype(np.float32)
    for axis in (0, 1):
        blurred = ndimage.convolve1d(blurred, [0.25, 0.5, 0.25], axis)
    pixels = (pixels + np.clip(rng.normal(0, _FOCUS), -1, 1.5) * (pixels - blurred))[region[box]]
    mean = pixels.mean(0)
    gain, contrast = np.exp(rng.normal(0, _JITTER, 2))
    pixels = (mean + (pixels - mean) * contrast) * gain
    if image.dtype.kind != "f":
        pixels = pixels.round().clip(np.iinfo(image.dtype).min, full_range(image.dtype))
    image[region] = pixels


def _start(span: int, length: int, rng: np.random.Generator) -> int:
    """Where a region starts in a sample. It may hang over, so that the edges get their share."""
    slack = length - span
    return int(np.clip(rng.integers(-span // 2, length - span // 2), min(slack, 0), max(slack, 0)))
