"""Fits af-plus: the encoder, then tables for each window, then the choice between them.

Every compiled function here sees arrays whose shapes depend only on the numbers of classes and
channels, so a fit with more scribbles compiles nothing.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxtex.af.plus import learning, maps, validation
from jaxtex.af.plus.decision import Rule, halo_for
from jaxtex.af.plus.maps import Encoder
from jaxtex.af.plus.scenes import SIDE, Scene, make_scenes
from jaxtex.af.plus.settings import PlusSettings
from jaxtex.model import Examples
from jaxtex.progress import Progress
from jaxtex.threads import in_parallel

_TAPS = 16  # Pixels sampled from a training window.
_COLOUR_PLANES = 8
_BALANCE = 0.5  # A class weighs as its labelled area to this power.
_PENALTY = 2.0  # The L2 penalty, times the number of 8x8 squares that hold labels.
_NEAR_GAINS = (1 / 1.15, 1.0, 1.15)  # Labelled images are seen at each of these exposures.
_FAR_GAINS = (1 / 1.8, 1 / 1.35, 1.0, 1.35, 1.8)
_WORTH = 0.02  # The validation score that robustness to the far gains may cost.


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
    scenes = make_scenes(examples, rng)
    halo = halo_for(max(settings.windows))
    encoder = _fit_encoder(scenes, halo, rng)
    codes = [_encode(encoder, scene, halo) for scene in progress(scenes, "Encoding")]
    points = _draw_points(scenes, examples.classes, rng)
    # Column f leaves fold f out, and the last column is for the final tables.
    weights = np.stack([points.fold != 0, points.fold != 1, points.fold >= 0], 1)
    weights = weights * points.weight[:, None]
    weights = (weights / np.maximum(weights.sum(0), 1e-9)).astype(np.float32)
    squares = sum((s.labels >= 0).reshape(-1, 8, SIDE // 8, 8).any((1, 3)).sum() for s in scenes)
    # Each level has a quarter of the independent samples of the one before, and is trusted less.
    levels = maps.map_levels(np.size(encoder.offset))
    penalty = (_PENALTY / squares * 4.0 ** (levels - 1)).astype(np.float32)
    solve = learning.learn_tables if settings.learn else learning.count_tables

    def tables_for(codes: np.ndarray) -> np.ndarray:
        histograms = learning.window_histograms(codes)
        return np.asarray(solve(histograms, points.label, weights, penalty, examples.classes))

    def attempt(gains: Sequence[float]) -> tuple[Rule, validation.Report]:
        taps = _window_taps(encoder, scenes, codes, points, settings.windows, gains, rng)
        tables = list(in_parallel(tables_for, progress(taps, "Learning tables")))
        candidates = dict(zip(settings.windows, tables, strict=True))
        report = validation.validate(scenes, codes, candidates, settings.strengths, progress)
        final = candidates[report.window][-1]
        return Rule(final, np.int32(report.window), np.float32(report.strength)), report

    rule, report = attempt((1.0,) if examples.samples else _NEAR_GAINS)
    labelled = sum((scene.labels >= 0).sum() for scene in scenes)
    if not examples.samples and labelled > sum(scene.extent.prod() for scene in scenes) / 2:
        # Dense masks are drawn for the sake of other images: rely on brightness only if need be.
        robust = attempt(_FAR_GAINS)
        if robust[1].score >= report.score - _WORTH:
            rule, report = robust
    return encoder, rule, report


def _encode(encoder: Encoder, scene: Scene, halo: int) -> np.ndarray:
    """The (N, H, W) codes of a scene and its halo."""
    codes = np.zeros((len(encoder.centres), SIDE + 2 * halo, SIDE + 2 * halo), np.uint8)

    def encode(corner: tuple[int, ...]) -> np.ndarray:
        pixels = maps.surroundings(scene.image, np.add(scene.origin, corner), halo)
        return np.asarray(maps.encode_block(encoder, pixels)[0])

    corners = maps.block_corners(scene.extent)
    for (y, x), block in zip(corners, in_parallel(encode, corners), strict=True):
        codes[:, y : y + block.shape[1], x : x + block.shape[2]] = block
    return codes


def _fit_encoder(scenes: Sequence[Scene], halo: int, rng: np.random.Generator) -> Encoder:
    corners = [
        (scene.image, np.add(scene.origin, (y, x)), halo)
        for scene in scenes
        for y, x in maps.block_corners(scene.labels.shape)
        if (scene.labels[y : y + maps.BLOCK, x : x + maps.BLOCK] >= 0).any()
    ]
    count = int(np.clip(len(corners) // 2, 8, 48))
    blocks = [maps.surroundings(*corners[n]) for n in rng.permutation(len(corners))[:count]]
    pixels = np.concatenate([block[::4, ::4].reshape(-1, block.shape[2]) for block in blocks])
    mixing, offset = _fit_planes(pixels.astype(np.float64))
    ones = np.ones_like(maps.map_levels(len(offset)), np.float32)
    encoder = Encoder(mixing.astype(np.float32), offset.astype(np.float32), ones, ones)
    samples = in_parallel(lambda block: np.asarray(maps.encode_block(encoder, block)[1]), blocks)
    measures = np.sort(np.concatenate(list(samples), 1).reshape(len(ones), -1))
    low, middle, high = measures[:, (np.array([0.05, 0.5, 0.95]) * measures.shape[1]).astype(int)].T
    return encoder._replace(centres=middle, spreads=np.maximum(0.35 * (high - low), 0.02))


def _fit_planes(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Grey in about 0..255, with opponent colours for RGB and principal components otherwise."""
    channels = pixels.shape[1]
    if channels == 1:
        mixing = np.ones((1, 1))
    elif channels == 3:
        mixing = np.array([[0.299, 1, -0.5], [0.587, -1, -0.5], [0.114, 0, 1]])
    else:
        units = np.where(pixels.std(0) > 0, pixels.std(0), 1)
        components = np.linalg.eigh(np.cov((pixels / units).T))[1][:, ::-1][:, :_COLOUR_PLANES]
        mixing = np.c_[np.full(channels, 1 / channels), components / channels**0.5] / units[:, None]
    planes = pixels @ mixing
    low, high = np.percentile(planes[:, 0], [0.1, 99.9])
    black = low - np.clip(low, 0, high - low or np.inf)  # Zero, unless that lies far off or above.
    gain = 240 / (high - black or 1)
    zero = np.r_[black, np.zeros(2) if channels == 3 else np.median(planes[:, 1:], 0)]
    return mixing * gain, -zero * gain


def _draw_points(scenes: Sequence[Scene], classes: int, rng: np.random.Generator) -> _Points:
    """Equally many pixels of each class, weighted so that a rare class counts, but for less."""
    labels = np.stack([scene.labels for scene in scenes])
    labelled = np.flatnonzero(labels >= 0)
    areas = np.bincount(labels.ravel()[labelled], minlength=classes)
    groups = np.split(
        labelled[np.argsort(labels.ravel()[labelled], stable=True)], areas.cumsum()[:-1]
    )
    each = int(np.clip(600 * classes, 2400, 30000)) // classes
    drawn = np.concatenate([rng.choice(group, each, len(group) < each) for group in groups])
    place = np.unravel_index(np.sort(drawn), labels.shape)
    folds = np.stack([scene.folds for scene in scenes])
    scene, row, column = place
    return _Points(
        scene, row, column, labels[place], folds[place], areas[labels[place]] ** _BALANCE
    )


def _window_taps(
    encoder: Encoder,
    scenes: Sequence[Scene],
    codes: Sequence[np.ndarray],
    points: _Points,
    windows: Sequence[int],
    gains: Sequence[float],
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """For each window, the (taps, points, N) codes of random pixels in it, at a random gain."""
    count = len(points.label)
    taps = [np.empty((min(w**2, _TAPS), count, len(codes[0])), np.uint8) for w in windows]
    halo = (codes[0].shape[1] - SIDE) // 2
    seen_at = rng.choice(gains, count)
    for (index, scene), gain in itertools.product(enumerate(scenes), gains):
        here = np.flatnonzero((points.scene == index) & (seen_at == gain))
        seen = codes[index] if gain == 1 else _encode(encoder.exposed(gain, 0.0), scene, halo)
        for window, target in zip(windows, taps, strict=True):
            moves = _window_pixels(window, len(target), len(here), rng)
            rows, columns = (
                points.row[here] + halo + moves[0],
                points.column[here] + halo + moves[1],
            )
            gathered = seen.reshape(len(seen), -1).take(rows * seen.shape[2] + columns, 1)
            target[:, here] = gathered.transpose(1, 2, 0)
    return taps


def _window_pixels(window: int, taps: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """(2, taps, count) steps from the centres of windows to distinct random pixels in them."""
    order = rng.permutation(window**2)
    chosen = order[(np.arange(taps)[:, None] + rng.integers(window**2, size=count)) % window**2]
    return np.array(np.divmod(chosen, window)) - window // 2
