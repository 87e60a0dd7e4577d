"""The rows of the `af_speed` tables. Each times one of AF's jobs, most of them beside a peer."""

import functools
from collections.abc import Callable

import numpy as np
from ml_collections import ConfigDict
from skimage.feature import local_binary_pattern

import jaxtex
from experiments.common import timing
from experiments.datasets.vistex import TextureSet
from experiments.peers import skimage_opencv as peer
from experiments.peers.operators import OPERATORS

Row = list[str]


def _row(job: str, cold: float, ours: float, theirs: float) -> Row:
    return [
        job,
        f"{cold:.2f}",
        f"{ours * 1e3:,.1f}",
        f"{theirs * 1e3:,.0f}",
        f"{theirs / ours:.0f}x",
    ]


def _timed_row(job: str, ours: Callable, theirs: Callable, repeats: int) -> Row:
    """Times our call and the peer's, as a row of the table."""
    return _row(
        job, timing.once(ours), timing.warm(ours, 10 * repeats), timing.warm(theirs, repeats)
    )


def _mosaic(data: TextureSet, side: int) -> np.ndarray:
    return np.pad(data.test_mosaics(1)[0][0], (0, side), "wrap")[:side, :side].copy()


def image_rows(config: ConfigDict, data: TextureSet, side: int) -> list[Row]:
    """Times LBP and segmentation on a square image, beside scikit-image and OpenCV."""
    image = _mosaic(data, side)
    rows, repeats = [], 5 if side <= 512 else 1
    for points, radius in ((8, 1.0), (24, 3.0)):
        rows.append(
            _timed_row(
                f"lbp_riu2 ({points}, {radius:g}), {side}x{side}",
                functools.partial(jaxtex.lbp_riu2, image, points, radius),
                functools.partial(local_binary_pattern, image, points, radius, "uniform"),
                repeats,
            )
        )
    for window in config.windows:
        model = jaxtex.fit_textures(data.samples(), "af", operators=OPERATORS, window=window)
        rows.append(
            _timed_row(
                f"segment, window {window}, {side}x{side}",
                functools.partial(model.segment, image),
                functools.partial(peer.skimage_opencv(image.shape, config.textures, window), image),
                repeats,
            )
        )
    return rows


def slider_rows(data: TextureSet, side: int) -> list[Row]:
    """Times a notebook's slider: each move filters with a new size and fetches the code map."""
    image = _mosaic(data, side)

    def row(kind: str) -> Row:
        def move(size: float) -> np.ndarray:
            return np.asarray(jaxtex.lbp_riu2(getattr(jaxtex, kind)(image, size), grid=True))

        sizes = np.linspace(0.01, 0.5, 51).tolist()
        first, *later = (1e3 * timing.once(functools.partial(move, size)) for size in sizes)
        figures = first, np.median(later), max(later)
        return [f"{kind}, {side}x{side}", *(f"{figure:.1f}" for figure in figures)]

    return [row("lowpass"), row("highpass")]


def search_accuracy(config: ConfigDict, data: TextureSet, every: int, leaders: int) -> float:
    """Searches every n-th candidate, and returns the last stage's accuracy in per cent."""
    result = jaxtex.greedy_search(
        data.training(),
        data.search_mosaics(config.mosaics),
        jaxtex.bank()[::every],
        stages=config.stages,
        window=config.window,
        own_classes=True,
        leaders=leaders,
    )
    return 100 * result.accuracies[-1].mean()


def search_rows(config: ConfigDict, data: TextureSet) -> list[Row]:
    """Times one whole search, compiling included, beside an estimate for the peer.

    The peer's time is that of one trial, multiplied by the number of trials. It has every code map
    cached. In the second row it also keeps the summed costs of the operators already chosen.
    """
    ours = timing.once(lambda: search_accuracy(config, data, config.every, config.leaders))
    peak = timing.peak_bytes() / 1e9
    image, truth = (stack[0] for stack in data.search_mosaics(1))
    table = np.random.default_rng(0).random((10, 4), np.float32)
    codes = np.asarray(jaxtex.lbp_riu2(image))

    def stage(added: int, maps: int, start: object) -> float:
        inputs = [table] * maps, [codes] * maps, truth, config.window, start
        trials = config.mosaics * (len(jaxtex.bank()[:: config.every]) - added)
        return trials * timing.warm(lambda: peer.search_trial(*inputs), 30)

    plain = sum(stage(n, n + 2, 0) for n in range(config.stages))
    running = sum(stage(n, 1, table[codes]) for n in range(config.stages))
    return [
        _row(f"search (peak {peak:.1f} GB)", ours, ours, plain),
        _row("search, where the peer keeps a running sum", ours, ours, running),
    ]
