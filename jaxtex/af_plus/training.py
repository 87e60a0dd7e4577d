"""Fits af-plus: the encoder, then tables for each window, then the choice between them.

The shapes that compiled functions see here do not depend on the labels, so a fit with more
scribbles compiles nothing.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxtex.af_plus import learning, validation
from jaxtex.af_plus.decision import Rule, halo_for
from jaxtex.af_plus.encoding import encode_scene, fit_encoder
from jaxtex.af_plus.scenes import SIDE, Scene, make_scenes
from jaxtex.af_plus.settings import PlusSettings
from jaxtex.backend import in_parallel
from jaxtex.core.segmenter import Examples
from jaxtex.features import code_maps as maps
from jaxtex.features.code_maps import Encoder
from jaxtex.progress import Progress

_POINTS = 600  # For each class; four times as many where the images are large.
_LARGE = 2**20
_MOST_POINTS = 24_000
_TAPS = 16  # Pixels sampled from a training window.
_BALANCE = 0.5  # A class weighs as its labelled area to this power.
_PENALTY = 2.0  # The L2 penalty, times the number of 8x8 squares that hold labels.
_GAINS = (1 / 1.15, 1.0, 1.15)  # Labelled images are seen at each of these exposures.


class _Points(NamedTuple):
    """Training pixels: the scene, place, class and fold of each, and its weight."""

    scene: np.ndarray
    row: np.ndarray
    column: np.ndarray
    label: np.ndarray
    fold: np.ndarray
    weight: np.ndarray


def train(
    examples: Examples, settings: PlusSettings, rng: np.random.Generator, progress: Progress
) -> tuple[Encoder, Rule, validation.Report]:
    """An encoder, the rule that validation prefers, and what validation saw."""
    windows = settings.windows(examples.classes)
    scenes, halo = make_scenes(examples, rng), halo_for(max(windows))
    encoder = fit_encoder(scenes, halo, rng)

    @functools.lru_cache(16)
    def codes_of(index: int, gain: float) -> np.ndarray:
        return encode_scene(encoder.exposed(gain, 0.0), scenes[index], halo)

    points = _draw_points(scenes, examples, rng)
    seen_at = rng.choice((1.0,) if examples.samples else _GAINS, len(points.label))
    shape = len(points.label), len(encoder.centres)
    taps = [np.empty((min(window**2, _TAPS), *shape), np.uint8) for window in windows]
    for index, gain in progress(sorted({*zip(points.scene, seen_at, strict=True)}), "Encoding"):
        here = np.flatnonzero((points.scene == index) & (seen_at == gain))
        centres = np.stack([points.row[here], points.column[here]]) + halo
        for window, target in zip(windows, taps, strict=True):
            target[:, here] = _window_taps(codes_of(index, gain), centres, window, len(target), rng)

    solve = learning.learn_tables if settings.learn else learning.count_tables
    problem = points.label, _fold_weights(points), _penalties(scenes, encoder), examples.classes
    solved = in_parallel(lambda t: np.asarray(solve(learning.window_histograms(t), *problem)), taps)
    tables = dict(zip(progress(windows, "Learning tables"), solved, strict=True))
    report = validation.validate(
        scenes, lambda index: codes_of(index, 1.0), tables, settings.strengths, progress
    )
    rule = Rule(tables[report.window][-1], np.int32(report.window), np.float32(report.strength))
    return encoder, rule, report


def _draw_points(scenes: Sequence[Scene], examples: Examples, rng: np.random.Generator) -> _Points:
    """Equally many pixels of each class, weighted so that a rare class counts, but for less."""
    labels = np.stack([scene.labels for scene in scenes])
    labelled = np.flatnonzero(labels >= 0)
    known = labels.ravel()[labelled]
    areas = np.bincount(known, minlength=examples.classes)
    groups = np.split(labelled[np.argsort(known, stable=True)], areas.cumsum()[:-1])
    is_large = sum(mask.size for mask in examples.labels) >= _LARGE
    each = min(_POINTS * (4 if is_large else 1) * max(len(areas), 4), _MOST_POINTS) // len(areas)
    # Even steps through a class's pixels miss no stroke that is longer than a step.
    drawn = [
        group[((np.arange(each) + rng.random(each)) * len(group) // each).astype(int)]
        for group in groups
    ]
    scene, row, column = place = np.unravel_index(np.sort(np.concatenate(drawn)), labels.shape)
    folds = np.stack([scene.folds for scene in scenes])
    return _Points(
        scene, row, column, labels[place], folds[place], areas[labels[place]] ** _BALANCE
    )


def _window_taps(
    codes: np.ndarray, centres: np.ndarray, window: int, taps: int, rng: np.random.Generator
) -> np.ndarray:
    """The (taps, points, N) codes of distinct random pixels in the window around each centre."""
    starts = rng.integers(window**2, size=centres.shape[1])
    chosen = rng.permutation(window**2)[(np.arange(taps)[:, None] + starts) % window**2]
    rows, columns = centres[:, None] + np.array(np.divmod(chosen, window)) - window // 2
    return codes.reshape(len(codes), -1).take(rows * codes.shape[2] + columns, 1).transpose(1, 2, 0)


def _fold_weights(points: _Points) -> np.ndarray:
    """Column f leaves fold f out, and the last column is for the final tables."""
    used = np.stack([points.fold != 0, points.fold != 1, points.fold >= 0], 1)
    weights = used * points.weight[:, None]
    return (weights / np.maximum(weights.sum(0), 1e-9)).astype(np.float32)


def _penalties(scenes: Sequence[Scene], encoder: Encoder) -> np.ndarray:
    """Each level has a quarter of the independent samples of the last, and is trusted less."""
    squares = sum((s.labels >= 0).reshape(-1, 8, SIDE // 8, 8).any((1, 3)).sum() for s in scenes)
    levels = maps.map_levels(len(encoder.offset))
    return (_PENALTY / min(squares, _MOST_POINTS) * 4.0 ** (levels - 1)).astype(np.float32)
