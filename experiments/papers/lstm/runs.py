"""Training 2D LSTMs on blob mosaics, scoring them, and writing the results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from experiments.common import report
from experiments.papers.lstm import figures
from jaxtex.data import kth
from jaxtex.data.blobs import BlobSet
from jaxtex.data.mosaics import Stack
from jaxtex.mdlstm import batches
from jaxtex.mdlstm.fresh import fresh_mosaics
from jaxtex.mdlstm.inputs import Standardiser, Whitener
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.parallel import predict
from jaxtex.mdlstm.recipes import Recipe
from jaxtex.mdlstm.training import Point, train
from jaxtex.metrics import accuracy, area_quality
from jaxtex.progress import bars

SCORES = "area quality by label, %", "by component, %", "pixel accuracy, %"


class Run(NamedTuple):
    weights: int
    curves: list[Point]
    predicted: np.ndarray  # The class indices of the test mosaics.


def read_set(config: ConfigDict) -> BlobSet:
    """The config's class samples, divided for training, validation and test."""
    folder = kth.locate(config.data) if config.kth else config.data
    return BlobSet.read(folder, config.split, config.seed)


def mosaics(config: ConfigDict, data: BlobSet, part: str) -> Stack:
    """The config's mosaics of one part: "training", "validation" or "test"."""
    return data.mosaics(part, config.mosaics[part], config.side)


def _preparation(config: ConfigDict, images: list[np.ndarray]) -> Standardiser | Whitener:
    return Whitener.of(images) if config.whiten else Standardiser.of(images)


def run(config: ConfigDict, data: BlobSet, workdir: Path, **overrides: Any) -> Run:
    """Trains a network, or goes on from its checkpoint, and segments the test mosaics."""
    network = MDLSTM(classes=len(data.names), **{**config.network, **overrides})
    recipe, samples = Recipe(**config.recipe), data.samples["training"]
    if config.fresh:
        source = fresh_mosaics(samples, recipe.batch, recipe.seed, config.side)
    else:
        source = batches.shuffled(mosaics(config, data, "training"), recipe.batch, recipe.seed)
    if config.flips:
        source = batches.flipped(source, recipe.seed)
    standardise = _preparation(config, [image for images in samples for image in images])
    images, labels = mosaics(config, data, "validation")
    params, curves = train(
        network,
        recipe,
        batches.mapped(standardise, source),
        validation=(standardise(images), labels),
        keep_best=config.keep_best,
        folder=workdir / "checkpoints",
        progress=bars,
    )
    logits = predict(network, params, standardise(mosaics(config, data, "test")[0]))
    return Run(sum(array.size for array in jax.tree.leaves(params)), curves, logits.argmax(-1))


def sweep(config: ConfigDict, data: BlobSet, workdir: Path) -> dict[str, Run]:
    """Trains a network of each hidden size in `config.sizes`."""
    return {f"h = {h}": run(config, data, workdir / f"h{h}", hidden=h) for h in config.sizes}


def qualities(predicted: np.ndarray, truth: np.ndarray, **how: Any) -> np.ndarray:
    """The `area_quality` of each of a stack of label images."""
    return np.array([area_quality(*pair, **how) for pair in zip(predicted, truth, strict=True)])


def scores(predicted: np.ndarray, truth: np.ndarray) -> Sequence[str]:
    """The `SCORES` of a stack of label images."""
    by_label, by_component = (qualities(predicted, truth, by=by) for by in ("label", "component"))
    shares = by_label.mean(), by_component.mean(), accuracy(predicted, truth)
    return [f"{100 * share:.2f}" for share in shares]


def write_results(
    config: ConfigDict, data: BlobSet, workdir: Path, runs: Mapping[str, Run]
) -> None:
    """Writes table.md, curves.png and examples.png."""
    images, truth = mosaics(config, data, "test")
    rows = [["constant prediction", 0, 0, *scores(np.zeros_like(truth), truth)]] + [
        [name, f"{weights:,}", f"{curves[-1]['images']:,}", *scores(predicted, truth)]
        for name, (weights, curves, predicted) in runs.items()
    ]
    report.write_table(workdir / "table.md", ["method", "weights", "images seen", *SCORES], rows)
    curves = {name: result.curves for name, result in runs.items()}
    report.write_figure(workdir / "curves.png", figures.learning_curves(curves))
    panels = {"truth": truth} | {name: result.predicted for name, result in runs.items()}
    figure = figures.examples(images, panels, data.names)
    report.write_figure(workdir / "examples.png", figure)


def run_and_write(config: ConfigDict, data: BlobSet, workdir: Path) -> None:
    """Trains the config's one network, and writes its results."""
    runs = {f"h = {config.network.hidden}": run(config, data, workdir)}
    write_results(config, data, workdir, runs)
