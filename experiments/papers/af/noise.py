"""Figure 5 of Waller et al.: accuracy when the test mosaics, and nothing else, get noise."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict
from scipy import stats

import jaxtex
from experiments.common import report, runner
from experiments.common.report import Heading, Part, Picture, Table
from experiments.datasets.changes import noisy
from experiments.datasets.vistex import TextureSet
from experiments.papers.af import table
from experiments.papers.af.scores import COLOURS, PLAIN, hits
from jaxtex.progress import bars

SEARCHED = "AF L", "AF H", "AF LH"


def _accuracies(config: ConfigDict, data: TextureSet, settings: Mapping[str, Any]) -> list:
    """For each noise level, the accuracy on each mosaic."""
    model = jaxtex.fit_textures(data.samples(), seed=config.seed, **settings)
    images, truth = data.test_mosaics(config.mosaics)
    sets = ((noisy(images, sigma, config.seed), truth) for sigma in bars(config.noise, "Noise"))
    return [(100 * hits(config, model, mosaics).mean((1, 2))).tolist() for mosaics in sets]


def _figure(sigmas: Sequence[float], results: Mapping[str, np.ndarray]) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    for name, accuracies in results.items():
        axes.plot(sigmas, accuracies.mean(1), ".-", color=COLOURS[name], label=name)
    axes.set(
        xlabel="sigma of the noise, as a share of the full range",
        ylabel="accuracy on the test mosaics, %",
    )
    axes.legend()
    return figure


def _cells(accuracies: np.ndarray, plain: np.ndarray) -> list[str]:
    """The mean accuracy at each noise level, with † where it differs from plain LBP's."""
    marks = np.where(stats.ttest_rel(accuracies, plain, axis=1).pvalue < 0.05, "†", "")
    return [f"{mean:.1f}{mark}" for mean, mark in zip(accuracies.mean(1), marks, strict=True)]


def run(
    config: ConfigDict, data: TextureSet, searches: table.Searches, workdir: Path
) -> list[Part]:
    """Writes figure5.png and noise.md."""
    operators = {PLAIN: table.FIXED[PLAIN]} | {
        name: found["operators"] for name, found in searches.items() if name in SEARCHED
    }
    methods = {
        name: {"method": "af", "operators": chosen, "window": config.window}
        for name, chosen in operators.items()
    }
    if config.af_plus:
        methods["af-plus"] = {"method": "af-plus"}
    results = {}
    for name, settings in methods.items():
        compute = functools.partial(_accuracies, config, data, settings)
        results[name] = np.array(runner.step(workdir / "noise" / f"{name}.json", compute))
    report.write_table(
        workdir / "noise.md",
        ["sigma", *(f"{sigma:g}" for sigma in config.noise)],
        [[name, *_cells(accuracies, results[PLAIN])] for name, accuracies in results.items()],
    )
    report.write_figure(workdir / "figure5.png", _figure(config.noise, results))
    return [
        Heading("Figure 5: noise"),
        Picture("figure5.png", "Figure 5. Gaussian noise is added to the test mosaics only."),
        "Per cent of pixels right. † differs from plain LBP by a paired t-test, with p < 0.05.",
        Table("noise.md"),
    ]
