"""Chooses the training places that a model remembers, and measures the unit of novelty."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from jaxtex.af_plus import novelty
from jaxtex.af_plus.augmentation import VIEWS, Exposure
from jaxtex.af_plus.novelty import STRIDE, Familiar
from jaxtex.af_plus.scenes import Scene
from jaxtex.features.extraction import PIECE, Extractor, ImageFeatures, aligned
from jaxtex.features.filters import WIDE

_KEPT = 2048  # The training places that a model keeps.
_TRIED = 8 * _KEPT  # Those that the unit is measured on.
_QUANTILE, _MARGIN = 0.99, 1.05  # The unit is a little above this quantile of their distances.
_NEAR = 5  # Places up to this many strides apart share too many pixels to be held out.
_LEAST_SCALE = 0.05  # A feature that never varied in training must not make all else novel.
_LEAST_VARIANCE = 0.1  # The same for a direction in which the standardised features never varied.


def familiar_places(
    extractor: Extractor,
    scenes: Sequence[Scene],
    features: Sequence[ImageFeatures],
    exposure: Exposure,
    rng: np.random.Generator,
) -> Familiar | None:
    """Remembers places of the scenes, by the backbone's deepest group or else by the wide filters.

    The unit is measured with each image left out in turn. With one image, each place's
    neighbourhood is left out. The result is None if the image is too small even for that.
    """
    group = [*extractor.backbone.strides][-1] if extractor.backbone else WIDE.name
    order = rng.permutation(len(scenes)).tolist()
    grids = [(n, grid) for n in order for grid in _views(features[n], group, exposure, rng)]
    descriptions = np.concatenate([grid.reshape(len(grid), -1).T for _, grid in grids])
    where = np.array(
        [(scenes[n].source, n, *at) for n, grid in grids for at in np.ndindex(grid.shape[1:])],
        np.int16,
    )
    kept = np.resize(rng.permutation(len(where)), _KEPT)
    mean, matrix = _metric(descriptions[kept], decorrelated=not novelty.sees_context(group))
    places = (descriptions[kept] - mean) @ matrix
    # A place is held out from those of other images, or with one image, from those far away.
    apart_by = np.array([0] if np.ptp(where[:, 0]) else [0, 0, _NEAR, _NEAR])

    def distances(batch: np.ndarray) -> np.ndarray:
        gaps = (
            np.abs(where[batch, n, None] - where[kept, n]) > by for n, by in enumerate(apart_by)
        )
        seen = (descriptions[batch] - mean) @ matrix
        return np.asarray(novelty.nearest(seen, places, np.any([*gaps], 0)))

    ends = np.cumsum([grid[0].size for _, grid in grids])
    ends = ends[ends <= _TRIED]
    batches = np.resize(np.arange(ends[-1]), (-(-ends[-1] // _KEPT), _KEPT))
    each_grid = np.split(np.concatenate([*map(distances, batches)])[: ends[-1]], ends[:-1])
    averaged = [
        ndimage.convolve(values.reshape(grid.shape[1:]), np.full((3, 3), 1 / 9), mode="nearest")
        for values, (_, grid) in zip(each_grid, grids, strict=False)
    ]
    held_out = np.concatenate(averaged, None)
    if not np.isfinite(held_out).any():
        return None
    unit = max(_MARGIN * float(np.quantile(held_out[np.isfinite(held_out)], _QUANTILE)), 0.1)
    return Familiar((places / unit).astype(np.float16), mean, matrix / unit, group)


def _views(
    features: ImageFeatures, group: str, exposure: Exposure, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The descriptions of a scene's places, in each view that the experts saw this group in."""
    rows, columns = (side // STRIDE for side in aligned(features.shape))
    for view in range(1 if features.extractor.is_pretrained(group) else VIEWS):
        seen = features
        if view:
            seen = ImageFeatures(features.extractor, exposure.view(features.image, view, rng))
        # One size of rectangle serves all scenes, so that one program is compiled.
        grid = novelty.describe(seen, group, (0, 0), (PIECE, PIECE), border=0)
        yield np.asarray(grid)[:, :rows, :columns].copy()


def _metric(descriptions: np.ndarray, *, decorrelated: bool) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the matrix that standardise descriptions."""
    mean, scale = descriptions.mean(0), descriptions.std(0) + _LEAST_SCALE
    matrix = np.diag(1 / scale)
    if decorrelated:
        variances, axes = np.linalg.eigh(np.cov((descriptions / scale).T))
        matrix = matrix @ axes / np.sqrt(variances + _LEAST_VARIANCE)
    return mean, matrix.astype(np.float32)
