"""Runs the same jobs on the device and on the CPU, and times AF on the device."""

import contextlib
import functools
from collections.abc import Iterator

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import ndimage

import jaxtex
from experiments.common import kernels, timing
from experiments.common.backbones import backbone_setting
from experiments.datasets.vistex import TextureSet
from experiments.peers.operators import OPERATORS
from jaxtex import backend
from jaxtex.af.search import SearchResult
from jaxtex.data.mosaics import quarters

AGREEMENT = 99.9  # The least per cent of pixels that the device and the CPU must label alike.
SEGMENT_TARGET = 0.2  # Milliseconds an image.
SEARCH_TARGET = 15.0  # Seconds.


def made_textures(config: ConfigDict) -> TextureSet:
    """`config.textures` synthetic textures: the six made ones, then magnified copies of them."""
    side, made = config.side, list(jaxtex.synthetic_textures(config.side).values())
    images = [
        ndimage.zoom(made[k % len(made)], 1.25 ** (k // len(made)), order=1)[:side, :side]
        for k in range(config.textures)
    ]
    names = tuple(map(str, range(config.textures)))
    return TextureSet(names, np.stack([quarters(image) for image in images], 1), seed=0)


def _fit(config: ConfigDict, data: TextureSet, method: str) -> jaxtex.Model:
    if method != "af":  # With no backbone, the check runs on a machine that has no network.
        return jaxtex.fit_textures(data.samples(), method, **backbone_setting(method, "none"))
    return jaxtex.fit_textures(data.samples(), "af", operators=OPERATORS, window=config.window)


def _search(config: ConfigDict, data: TextureSet, mosaics: int, every: int) -> SearchResult:
    """All classes compete, and every candidate is scored on every pixel at every stage."""
    bank, settings = jaxtex.bank()[::every], config.search
    return jaxtex.greedy_search(
        data.training(),
        data.search_mosaics(mosaics),
        bank,
        stages=settings.stages,
        window=settings.window,
        leaders=len(bank),
    )


def _device_then_cpu() -> Iterator[contextlib.AbstractContextManager]:
    """Yields a context that runs jobs on the device, and then one that runs them on the CPU.

    The first forces the code paths meant for accelerators, so the two differ even with only a CPU.
    """
    yield backend.forced(backend.ACCELERATOR)
    yield jax.default_device(jax.local_devices(backend="cpu")[0])


def verdict_text(met: bool) -> str:
    return "met" if met else "missed"


def label_row(config: ConfigDict, data: TextureSet, method: str) -> list[str]:
    """A method's accuracy and time on the device and on the CPU, and how many labels agree."""
    model, (images, truth) = _fit(config, data, method), data.test_mosaics(config.checked)
    labels, figures = [], []
    for context in _device_then_cpu():
        with context:
            labels.append(np.stack([model.segment(image) for image in images]))
            seconds = timing.warm(functools.partial(model.segment, images[0]), 3)
        figures += [f"{100 * np.mean(labels[-1] == truth + 1):.2f}", f"{1e3 * seconds:.1f}"]
    same = 100 * np.mean(labels[0] == labels[1])
    return [method, *figures, f"{same:.3f}", verdict_text(same >= AGREEMENT)]


def search_row(config: ConfigDict, data: TextureSet) -> list[str]:
    """The search's accuracy on the device and on the CPU, and how well the two agree.

    A search returns no labels, so agreement is 100 less the largest gap in accuracy at any stage.
    The gap is at most the share of labels that differ.
    """
    accuracies, figures = [], []
    for context in _device_then_cpu():
        with context:
            result = _search(config, data, config.checked, config.checked_every)
        accuracies.append(100 * result.accuracies.mean(1))
        figures += [f"{accuracies[-1][-1]:.2f}", ""]
    same = 100 - np.abs(accuracies[0] - accuracies[1]).max()
    return ["search", *figures, f"{same:.3f}", verdict_text(same >= AGREEMENT)]


def _speed_row(job: str, cold: float, figure: float, target: float) -> list[str]:
    return [job, f"{cold:.1f}", f"{figure:.3g}", f"{target:g}", verdict_text(figure <= target)]


def speed_rows(config: ConfigDict, data: TextureSet) -> list[list[str]]:
    """The times of AF's segmentation and of its exhaustive search, beside their targets."""
    segmenter = _fit(config, data, "af").segmenter
    images = jax.device_put(data.test_mosaics(config.batch)[0])
    segment = functools.partial(jax.jit(jax.vmap(segmenter.labels)), images)
    search = functools.partial(_search, config, data, config.search.mosaics, config.search.every)
    size = f"{config.side}x{config.side}, {config.textures} classes"

    def segment_row(job: str) -> list[str]:
        cold, each = timing.once(segment), 1e3 * timing.warm(segment, config.repeats) / config.batch
        return _speed_row(f"{job}, {size}, ms an image", cold, each, SEGMENT_TARGET)

    rows = [segment_row("AF segmentation")]
    first, later = timing.once(search), timing.once(search)
    rows.append(_speed_row(f"exhaustive search, {size}, s", first, later, SEARCH_TARGET))
    if not backend.why_no_kernels():
        with kernels.switched(False):
            rows.append(segment_row("AF segmentation without the kernel"))
    return rows
