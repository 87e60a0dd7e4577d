"""Reads the features at the training points, each in its own view of its scene."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxtex.af_plus.augmentation import TURNED, Exposure
from jaxtex.af_plus.experts import CodeTables
from jaxtex.af_plus.panel import block_corners, block_shape
from jaxtex.af_plus.points import Points
from jaxtex.backend import in_parallel
from jaxtex.core.tiling import all_of
from jaxtex.features.code_maps import CODE_MAPS, Bins
from jaxtex.features.extraction import Extractor, ImageFeatures
from jaxtex.ops.resampling import at_pixels
from jaxtex.progress import Progress

_TAPS = 8  # How many pixels stand for the window of the code maps' expert.
_BIN_BLOCKS = 24


def fit_bins(
    extractor: Extractor, images: Sequence[np.ndarray], border: int, rng: np.random.Generator
) -> Bins:
    """The code maps' bins, from random blocks of the images. No label has a part in them."""

    def measures(job: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        image, place = job
        block = block_shape((1, 1))
        origin = (place * np.maximum(np.subtract(image.shape[:2], block), 0)).astype(int)
        found = ImageFeatures(extractor, image).within({CODE_MAPS.name: border}, origin, block)
        return np.asarray(found[CODE_MAPS.name])[:, ::7, ::7].copy()

    chosen = np.resize(rng.permutation(len(images)), max(_BIN_BLOCKS, min(len(images), 64)))
    samples = list(in_parallel(measures, [(images[n], rng.random(2)) for n in chosen.tolist()]))
    return Bins.of(np.concatenate(samples, 1).reshape(len(samples[0]), -1))


def sample_features(
    scenes: Sequence[ImageFeatures],
    points: Points,
    groups: Sequence[str],
    tables: CodeTables,
    exposure: Exposure,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[str, np.ndarray]:
    """The features of some groups at each point.

    A backbone is too slow to see every view. It sees the turned one, and for the others its
    features come from the scene as it is.

    Args:
      scenes: the features of each scene.
      points: where to read them.
      groups: the names of the groups.
      tables: says how the code maps are read, if they are among the groups.
      exposure: makes the views.
      rng: seeds the views.
      progress: wraps the loop over the views.

    Returns:
      (points, F) features for each group. For the code maps they are (points, taps, N) codes.
    """

    seed = int(rng.integers(2**31))

    def read(job: tuple[int, int]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        (index, view), rng = job, np.random.default_rng([seed, *job])
        here = np.flatnonzero((points.scene == index) & (points.view == view))
        place, plain = (points.row[here], points.column[here]), scenes[index]
        image = exposure.view(plain.image, view, rng)
        if view == TURNED:
            image, place = np.rot90(image), (plain.shape[1] - 1 - place[1], place[0])
        altered, found = ImageFeatures(plain.extractor, image), {}
        for name in groups:
            is_reused = view == 0 or (view != TURNED and plain.extractor.is_pretrained(name))
            features = plain if is_reused else altered
            if name == CODE_MAPS.name:
                found[name] = _codes_at(features, tables, *place, rng)
            else:
                found[name] = _features_at(features, name, *place)
        return here, found

    table: dict[str, np.ndarray] = {}
    jobs = sorted({*zip(points.scene.tolist(), points.view.tolist(), strict=True)})
    for here, found in in_parallel(read, progress(jobs, "Computing features")):
        for name, values in found.items():
            if name not in table:
                table[name] = np.empty((len(points.label), *values.shape[1:]), values.dtype)
            table[name][here] = values
    return table


def _features_at(
    features: ImageFeatures, name: str, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    if (stride := features.strides[name]) > 1:
        return at_pixels(np.asarray(features.whole(name, 1)), stride, rows, columns)

    def read(found: Mapping[str, Any], y: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.asarray(found[name])[:, y, x].T

    return _by_blocks(features, {name: 0}, rows, columns, read)


def _codes_at(
    features: ImageFeatures,
    tables: CodeTables,
    rows: np.ndarray,
    columns: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The codes at distinct random pixels of the window around each point."""
    window = tables.window
    shuffled, taps = rng.permutation(window**2), np.arange(min(window**2, _TAPS))

    def read(found: Mapping[str, Any], y: np.ndarray, x: np.ndarray) -> np.ndarray:
        chosen = shuffled[(rng.integers(window**2, size=(len(y), 1)) + taps) % window**2]
        codes = np.asarray(_codes_last(tables, found))
        return codes[y[:, None] + chosen // window, x[:, None] + chosen % window]

    return _by_blocks(features, tables.needs, rows, columns, read)


@jax.jit
def _codes_last(tables: CodeTables, features: Mapping[str, Array]) -> Array:
    return tables.codes(features).transpose(1, 2, 0)


def _by_blocks(
    features: ImageFeatures,
    needs: Mapping[str, int],
    rows: np.ndarray,
    columns: np.ndarray,
    read: Callable[[Mapping[str, Any], np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Joins `read(block's features, rows in it, columns in it)` over the blocks with points."""
    block, parts, order = block_shape(features.shape), [], []
    for top, left in block_corners(all_of(features), block):
        y, x = rows - top, columns - left
        here = np.flatnonzero((y >= 0) & (y < block[0]) & (x >= 0) & (x < block[1]))
        if len(here):
            parts.append(read(features.within(needs, (top, left), block), y[here], x[here]))
            order.append(here)
    return np.concatenate(parts)[np.argsort(np.concatenate(order))]
