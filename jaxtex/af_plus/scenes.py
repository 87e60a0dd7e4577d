"""Scenes: squares of labelled image, in two folds, that af-plus learns and validates on.

Masks and scribbles give scenes as they are, and each class in a scene is cut into the two folds.
Class samples show no boundaries, so scenes are mosaics, each of one half of the samples. Half
of the mosaics are altered at random: the tables learn to rely on brightness only where nothing
else tells the classes apart.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from jaxtex.core import patches
from jaxtex.core.segmenter import Examples
from jaxtex.core.sources import Region
from jaxtex.data.mosaics import draw_classes, voronoi_cells
from jaxtex.ops.intensity import full_range

SIDE = 256

_MOST = 256
_REGIONS = {False: (3, 4, 6), True: (4, 8, 16)}  # In a plain mosaic, and in an altered one.
_JITTER = 0.28  # Of log brightness and log contrast, between the regions of an altered mosaic.
_FOCUS = 0.7  # Of the share of the finest detail that is added to a region.


@dataclasses.dataclass(frozen=True)
class Scene:
    """A SIDE x SIDE square of `image` from `origin`, with each pixel's class and fold, or -1."""

    image: np.ndarray
    origin: tuple[int, int]
    labels: np.ndarray
    folds: np.ndarray
    altered: bool = False  # Whether focus and exposure were changed. Such scenes do not validate.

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


def black_level(low: float, high: float) -> float:
    """What to take as no light, for values in a range: zero, unless that lies far off or above."""
    return low - float(np.clip(low, 0, high - low or np.inf))


def _mosaics(examples: Examples, rng: np.random.Generator) -> list[Scene]:
    low, high = min(i.min() for i in examples.images), max(i.max() for i in examples.images)
    black, first = black_level(float(low), float(high)), examples.images[0]
    folds = list(zip(*map(_split, examples.by_class()), strict=True))
    scenes = []
    for (fold, parts), altered in itertools.product(enumerate(folds), (False, True)):
        sizes = np.resize(_REGIONS[altered], int(np.clip(examples.classes / 3, 3, 24)))
        sizes = sizes * math.ceil(1.2 * examples.classes / sizes.sum())
        for classes in draw_classes(rng, examples.classes, sizes):
            cells = voronoi_cells(rng, (SIDE, SIDE), len(classes))
            image = np.empty((SIDE, SIDE, first.shape[2]), np.float32)
            for cell, box in enumerate(ndimage.find_objects(cells + 1)):
                if box is not None:
                    pixels = _cut(parts[classes[cell]], box, rng)
                    inside = cells[box] == cell
                    image[box][inside] = (_alter(pixels, black, rng) if altered else pixels)[inside]
            if first.dtype.kind != "f":
                image = image.round().clip(np.iinfo(first.dtype).min, full_range(first.dtype))
            numbers = np.full_like(cells, fold, np.int16)
            scenes.append(
                Scene(image.astype(first.dtype), (0, 0), classes[cells], numbers, altered)
            )
    return scenes


def _split(samples: Sequence[np.ndarray]) -> tuple[Sequence[np.ndarray], ...]:
    """Alternate samples where there are enough, and otherwise the halves of each."""
    if len(samples) >= 4:
        return samples[::2], samples[1::2]
    return tuple(zip(*map(patches.halves, samples), strict=True))


def _cut(samples: Sequence[np.ndarray], box: Region, rng: np.random.Generator) -> np.ndarray:
    """A piece of a random sample, in the size of a box."""
    pixels = samples[rng.choice(len(samples))]
    for axis, side in enumerate(box):
        span, length = side.stop - side.start, pixels.shape[axis]
        positions = _start(span, length, rng) + np.arange(span)
        pixels = pixels.take(patches.fold_into(positions, length), axis)
    return pixels.astype(np.float32)


def _alter(pixels: np.ndarray, black: float, rng: np.random.Generator) -> np.ndarray:
    """A random change of focus, contrast and brightness."""
    blurred = pixels
    for axis in (0, 1):
        blurred = ndimage.convolve1d(blurred, [0.25, 0.5, 0.25], axis)
    pixels = pixels + np.clip(rng.normal(0, _FOCUS), -1, 1.5) * (pixels - blurred)
    mean = pixels.mean((0, 1))
    gain, contrast = np.exp(rng.normal(0, _JITTER, 2))
    return black + (mean - black + (pixels - mean) * contrast) * gain


def _start(span: int, length: int, rng: np.random.Generator) -> int:
    """Where a region starts in a sample. It may hang over, so that the edges get their share."""
    slack = length - span
    return int(np.clip(rng.integers(-span // 2, length - span // 2), min(slack, 0), max(slack, 0)))
