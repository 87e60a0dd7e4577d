"""Figures 1 to 3 of Waller et al.: what one filter does, alone and beside the original image."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

import jaxtex
from experiments.common import report, runner
from experiments.common.report import Heading, Part, Picture, Table
from experiments.datasets.vistex import TextureSet
from experiments.papers.af.scores import COLOURS, PLAIN, hits, segment
from jaxtex import Operator
from jaxtex.af.scoring import Scorer
from jaxtex.backend import in_parallel
from jaxtex.plots.figures import add_legend, show_image, show_labels
from jaxtex.progress import bars

BANKS = {"lowpass": "L", "highpass": "H"}
STEPS = "original", "+ lowpass", "+ lowpass + highpass"


def sweep(config: ConfigDict, data: TextureSet, kind: str) -> dict[str, Any]:
    """The accuracy on the search mosaics for each size of one kind of filter, in per cent.

    The result has `plain` for the original image alone. For each of its `sizes`, it has `alone` for
    the filtered image, and `added` for the filtered image together with the original.
    """
    operators = jaxtex.bank(BANKS[kind])[:: config.every]
    mosaics, device = data.search_mosaics(config.mosaics), jax.local_devices()[0]
    scorer = Scorer(
        data.training(), mosaics, [Operator()], 1, config.window, config.own_classes, device
    )

    def accuracy(operator: Operator) -> float:
        return 100 * float(np.sum(np.asarray(scorer.correct(operator)))) / mosaics[1].size

    plain, alone = accuracy(Operator()), list(in_parallel(accuracy, bars(operators, kind)))
    scorer.add(Operator())
    added = list(in_parallel(accuracy, bars(operators, f"original + {kind}")))
    sizes = [operator.sizes[kind] for operator in operators]
    return {"sizes": sizes, "plain": plain, "alone": alone, "added": added}


def _curves(sweeps: Mapping[str, dict], key: str, label: str) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    for axes, (kind, found) in zip(figure.subplots(1, 2, sharey=True), sweeps.items(), strict=True):
        colour = COLOURS[f"AF {BANKS[kind]}"]
        axes.plot(found["sizes"], found[key], color=colour, label=label.format(kind))
        axes.axhline(found["plain"], color=COLOURS[PLAIN], linestyle="--", label="original alone")
        axes.set(
            xlabel=f"{kind} size, cycles per pixel", ylabel="accuracy on the search mosaics, %"
        )
        axes.label_outer()
        axes.legend()
    return figure


def _sweep_row(kind: str, found: dict) -> list[object]:
    helping = f"{np.sum(np.greater(found['added'], found['plain']))} of {len(found['sizes'])}"
    accuracies = found["plain"], max(found["alone"]), max(found["added"])
    return [kind, *(f"{accuracy:.1f}" for accuracy in accuracies), helping]


def _example(
    config: ConfigDict, data: TextureSet, models: Sequence[jaxtex.Model], best: Mapping[str, float]
) -> Figure:
    """Figure 1: a test mosaic and its filtered images, and below each the labels with it added."""
    mosaic = data.test_mosaics(1)
    (image,), (truth,) = mosaic
    images = {"original": image} | {
        f"{kind} {size:.3g}": getattr(jaxtex, kind)(image, size) for kind, size in best.items()
    }
    names = {index: data.names[index] for index in np.unique(truth).tolist()}
    figure = Figure((12, 5.6), layout="constrained")
    top, bottom = figure.subplots(2, 4)
    for axes, (title, pixels) in zip(top[:3], images.items(), strict=True):
        show_image(axes, pixels, title)
    for axes, step, model in zip(bottom[:3], STEPS, models, strict=True):
        (labels,) = segment(config, model, mosaic)
        show_labels(axes, labels, list(names), f"{step}: {np.mean(labels == truth):.1%}")
    top[3].remove()
    show_labels(bottom[3], truth, list(names), "truth")
    add_legend(figure, names)
    return figure


def run(config: ConfigDict, data: TextureSet, workdir: Path) -> list[Part]:
    """Writes figure1.png to figure3.png, with their numbers in added.md and filters.md."""
    sweeps = {
        kind: runner.step(workdir / f"{kind}.json", functools.partial(sweep, config, data, kind))
        for kind in BANKS
    }
    best = {kind: found["sizes"][np.argmax(found["added"])] for kind, found in sweeps.items()}
    operators = [Operator(), *(Operator(**{kind: size}) for kind, size in best.items())]
    models = [
        jaxtex.fit_textures(data.samples(), "af", operators=operators[:n], window=config.window)
        for n in (1, 2, 3)
    ]
    means = runner.step(
        workdir / "added.json",
        lambda: [100 * hits(config, m, data.test_mosaics(config.mosaics)).mean() for m in models],
    )
    report.write_table(workdir / "added.md", STEPS, [[f"{mean:.1f}" for mean in means]])
    report.write_table(
        workdir / "filters.md",
        ["filter", "original alone", "best alone", "best with the original", "sizes that help"],
        [_sweep_row(kind, found) for kind, found in sweeps.items()],
    )
    report.write_figure(workdir / "figure1.png", _example(config, data, models, best))
    report.write_figure(workdir / "figure2.png", _curves(sweeps, "alone", "{} alone"))
    report.write_figure(workdir / "figure3.png", _curves(sweeps, "added", "original + {}"))
    return [
        Heading("Figures 1 to 3: single filters"),
        Picture(
            "figure1.png",
            "Figure 1. The first test mosaic, with the best filters of Figure 3 added one by one."
            + ("" if config.own_classes else " Black is a class that the mosaic does not hold."),
        ),
        "The same steps over all test mosaics, in per cent of pixels right:",
        Table("added.md"),
        Picture("figure2.png", "Figure 2. Each filtered image alone."),
        Picture("figure3.png", "Figure 3. Each filtered image with the original."),
        Table("filters.md"),
    ]
