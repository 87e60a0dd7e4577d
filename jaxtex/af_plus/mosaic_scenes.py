"""Scenes from class samples. Samples show no boundaries, so the scenes are mosaics of them.

There are two folds, each made of one half of every class's samples. In half of the mosaics, each
region has its own scale, focus and exposure.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from jaxtex.af_plus.augmentation import Exposure
from jaxtex.af_plus.scenes import Scene
from jaxtex.core import patches
from jaxtex.core.segmenter import Examples
from jaxtex.data.mosaics import draw_classes, voronoi_cells
from jaxtex.features.extraction import PIECE

MOSAIC_FOLDS = 2

_REGIONS = {False: (6, 12, 24, 40), True: (12, 24, 40)}  # In plain and in altered mosaics, in turn.
_ZOOM = 0.2  # The deviation of the logarithm of an altered region's scale.


def mosaic_scenes(examples: Examples, rng: np.random.Generator) -> list[Scene]:
    """From 12 to 32 mosaics. There are more for many classes, and for many samples."""
    folds = zip(*map(_split, examples.by_class()), strict=True)
    area = sum(image[..., 0].size for image in examples.images)
    count = int(np.clip(round(max(examples.classes / 5, area / (4 * PIECE**2))), 3, 8))
    scenes, exposure = [], Exposure.of(examples.images)
    for (fold, samples), altered in itertools.product(enumerate(folds), (False, True)):
        sizes = np.resize(_REGIONS[altered], count)
        sizes *= math.ceil(1.2 * examples.classes / sizes.sum())
        for classes in draw_classes(rng, examples.classes, sizes):
            cells = voronoi_cells(rng, (PIECE, PIECE), len(classes))
            image = _filled(cells, [samples[k] for k in classes], exposure, altered, rng)
            numbers = np.full(cells.shape, fold, np.int8)
            scenes.append(Scene(image, classes[cells], numbers, fold, altered))
    return scenes


def _split(samples: Sequence[np.ndarray]) -> tuple[Sequence[np.ndarray], ...]:
    """Alternate samples where there are enough, and otherwise the halves of each."""
    if len(samples) >= 4:
        return samples[::2], samples[1::2]
    return tuple(zip(*map(patches.halves, samples), strict=True))


def _filled(
    cells: np.ndarray,
    samples: Sequence[Sequence[np.ndarray]],
    exposure: Exposure,
    altered: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """An image in which each numbered cell shows a piece of one of its samples."""
    image = np.empty((*cells.shape, samples[0][0].shape[2]), exposure.dtype)
    for cell, box in enumerate(ndimage.find_objects(cells + 1)):
        if box is not None:
            sample, inside = samples[cell][rng.choice(len(samples[cell]))], cells[box] == cell
            if altered:
                pixels = _zoomed(sample, inside.shape, np.exp(rng.normal(0, _ZOOM)), rng)
                image[box][inside] = exposure.altered_region(pixels, rng)[inside]
            else:
                image[box][inside] = _piece(sample, inside.shape, rng)[inside]
    return image


def _piece(sample: np.ndarray, shape: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """A random piece. Its place is drawn with an overhang, so that the edges get their share."""
    origin = []
    for span, length in zip(shape, sample.shape, strict=False):
        start, slack = rng.integers(length) - span // 2, length - span
        origin.append(int(np.clip(start, min(slack, 0), max(slack, 0))))
    return patches.reflected(sample, origin, shape, 0)


def _zoomed(
    sample: np.ndarray, shape: Sequence[int], zoom: float, rng: np.random.Generator
) -> np.ndarray:
    """A random piece, enlarged `zoom` times to a shape."""
    piece = _piece(sample, [math.ceil(side / zoom) + 1 for side in shape], rng).astype(np.float32)
    planes = (
        ndimage.affine_transform(plane, [1 / zoom] * 2, output_shape=tuple(shape), order=1)
        for plane in np.moveaxis(piece, 2, 0)
    )
    return np.stack(list(planes), -1)
