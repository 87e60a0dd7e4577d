"""Table I and Figure 4 of Waller et al.: multi-resolution LBP and the five greedy searches."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict
from scipy import stats

import jaxtex
from experiments.common import report, runner
from experiments.common.report import Heading, Part, Picture, Table
from experiments.datasets.vistex import TextureSet
from experiments.papers.af.scores import COLOURS, NEAR, PLAIN, hits, near_boundaries
from jaxtex import Operator
from jaxtex.progress import bars

Searches = dict[str, dict[str, Any]]
"""By method: the chosen `operators`, and each stage's `accuracies` on each search mosaic."""

_16, _24 = Operator(points=16, radius=2), Operator(points=24, radius=3)
FIXED = {
    PLAIN: [Operator()],
    "LBP (8,1)+(24,3)": [Operator(), _24],
    "LBP (16,2)+(24,3)": [_16, _24],
    "LBP (8,1)+(16,2)+(24,3)": [Operator(), _16, _24],
}
PUBLISHED = {  # Training and test accuracy, %.
    PLAIN: (76.5, 76.0),
    "LBP (8,1)+(24,3)": (75.1, 74.8),
    "LBP (16,2)+(24,3)": (70.0, 70.2),
    "LBP (8,1)+(16,2)+(24,3)": (75.9, 76.0),
    "AF L": (80.9, 79.0),
    "AF H": (81.1, 80.5),
    "AF LH": (84.0, 82.8),
    "AF PR": (82.6, 81.9),
    "AF LHPR": (86.2, 85.2),
}


def _search(config: ConfigDict, workdir: Path, data: TextureSet, bank: str) -> dict[str, Any]:
    def compute() -> dict[str, Any]:
        result = jaxtex.greedy_search(
            data.training(),
            data.search_mosaics(config.mosaics),
            jaxtex.bank(bank)[:: config.every],
            stages=config.stages,
            window=config.window,
            own_classes=config.own_classes,
            leaders=config.leaders,
            progress=bars,
        )
        operators = [operator.to_json() for operator in result.operators]
        return {"operators": operators, "accuracies": result.accuracies.tolist()}

    found = runner.step(workdir / f"search-{bank}.json", compute)
    return {
        "operators": [Operator.from_json(fields) for fields in found["operators"]],
        "accuracies": 100 * np.array(found["accuracies"]),
    }


def search(config: ConfigDict, data: TextureSet, workdir: Path) -> Searches:
    """Runs a greedy search on each of `config.banks`."""
    return {f"AF {bank}": _search(config, workdir, data, bank) for bank in config.banks}


def _scores(config: ConfigDict, data: TextureSet, operators: Sequence[Operator]) -> list[float]:
    """Accuracy on the search mosaics, on the test mosaics, and near the latter's boundaries."""
    model = jaxtex.fit_textures(data.samples(), "af", operators=operators, window=config.window)
    mosaics = data.test_mosaics(config.mosaics)
    training, test = (
        hits(config, model, m) for m in (data.search_mosaics(config.mosaics), mosaics)
    )
    near = np.stack([near_boundaries(truth) for truth in mosaics[1]])
    return [100 * right.mean() for right in (training, test, test[near])]


def _stage_rows(name: str, found: dict[str, Any]) -> list[list[object]]:
    rows, accuracies = [], found["accuracies"]
    for stage in range(1, len(accuracies)):
        test = stats.ttest_rel(accuracies[stage], accuracies[stage - 1])
        figures = f"{accuracies[stage].mean():.2f}", f"{test.statistic:.2f}", f"{test.pvalue:.2g}"
        rows.append([name, stage, found["operators"][stage], *figures])
    return rows


def _figure(searches: Searches) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    for name, found in searches.items():
        axes.plot(found["accuracies"].mean(1), ".-", color=COLOURS[name], label=name)
    axes.set(xlabel="operators added", ylabel="accuracy on the search mosaics, %")
    axes.locator_params("x", integer=True)
    axes.legend()
    return figure


def run(config: ConfigDict, data: TextureSet, searches: Searches, workdir: Path) -> list[Part]:
    """Writes table1.md, stages.md and figure4.png."""
    methods = FIXED | {name: found["operators"] for name, found in searches.items()}
    rows = []
    for name, operators in methods.items():
        compute = functools.partial(_scores, config, data, operators)
        scores = runner.step(workdir / "scores" / f"{name}.json", compute)
        rows.append([name, *PUBLISHED[name], *(f"{score:.1f}" for score in scores)])
    report.write_table(
        workdir / "stages.md",
        ["search", "stage", "operator added", "accuracy, %", "paired t", "p"],
        [row for name, found in searches.items() for row in _stage_rows(name, found)],
    )
    header = ["method", "paper: search", "paper: test", "search", "test", "test, near boundaries"]
    report.write_table(workdir / "table1.md", header, rows)
    report.write_figure(workdir / "figure4.png", _figure(searches))
    return [
        Heading("Table I and Figure 4: the searches"),
        "Per cent of pixels right. The paper calls its search mosaics the training set. "
        f"Near means within {NEAR} pixels.",
        Table("table1.md"),
        Picture("figure4.png", "Figure 4. Mean accuracy at each stage of each search."),
        "Each stage is tested against the one before it, over the search mosaics.",
        Table("stages.md"),
    ]
