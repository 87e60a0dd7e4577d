"""Table 1 and Figures 1 to 3 of Byeon and Breuel (2014), in one report."""

import copy
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from experiments import lstm, lstm_baselines, lstm_figures, lstm_sweep, report, runner
from experiments.report import Heading, Part, Picture, Table
from jaxtex.data.blobs import BlobSet
from jaxtex.errors import InputError

PAPER_RECIPE = "the paper's recipe"
PUBLISHED = {
    "grey Haralick": 43.87,
    "colour Haralick": 49.34,
    "GMM-HMRF, K = 3": 71.20,
    "h = 30": 90.88,
    PAPER_RECIPE: 90.88,
}


def _variant(config: ConfigDict, name: str) -> ConfigDict:
    changed = copy.deepcopy(config)
    changed.update(config.variants[name].to_dict())
    return changed


def _table(
    path: Path, truth: np.ndarray, baselines: Mapping[str, np.ndarray], runs: Mapping[str, lstm.Run]
) -> None:
    def row(name: str, predicted: np.ndarray, seen: str = "") -> list[object]:
        *qualities, accuracy = lstm.scores(predicted, truth)
        published = f"{PUBLISHED[name]:.2f}" if name in PUBLISHED else ""
        # GMM-HMRF has no classes: its regions took their names from the truth.
        return [name, seen, published, *qualities, "" if "GMM" in name else accuracy]

    rows = [row("constant prediction", np.zeros_like(truth))]
    rows += [row(name, predicted) for name, predicted in baselines.items()]
    rows += [
        row(name, run.predicted, f"{run.curves[-1]['images']:,}") for name, run in runs.items()
    ]
    report.write_table(path, ["method", "images seen", "published", *lstm.SCORES], rows)


def _figures(
    config: ConfigDict, data: BlobSet, methods: Mapping[str, np.ndarray], workdir: Path
) -> list[Part]:
    images, truth = lstm.mosaics(config, data, "test")
    ease = np.mean([lstm.qualities(predicted, truth) for predicted in methods.values()], 0)
    hardest = np.argsort(ease)[: lstm_figures.EXAMPLES].tolist()
    panels = images, {"truth": truth, **methods}, data.names
    figures = {
        "How a blob mosaic is made.": lstm_figures.generation(data, config.side),
        "The first test mosaics, with each result's area quality. Each region of GMM-HMRF has the "
        "colour of a different class, matched to the truth.": lstm_figures.examples(*panels),
        "The hardest test mosaics, by the mean area quality of the methods shown.": (
            lstm_figures.examples(*panels, hardest)
        ),
    }
    parts = list[Part]()
    for number, (caption, figure) in enumerate(figures.items(), 1):
        report.write_figure(workdir / f"figure{number}.png", figure)
        parts += [Heading(f"Figure {number}"), Picture(f"figure{number}.png", caption)]
    return parts


def _unseen_sample(config: ConfigDict, workdir: Path) -> list[Part]:
    folder = "unseen-sample"
    changed = _variant(config, folder)
    try:
        data = lstm.read_set(changed)
    except InputError as error:  # A user's own data need not have physical samples.
        return [Heading("Unseen samples"), f"Not run: {error}."]
    lstm.run_and_write(changed, data, workdir / folder)
    text = "Trained again, and tested on a physical sample of each material that it never saw."
    return [Heading("Unseen samples"), text, Table(f"{folder}/table.md")]


def main(config: ConfigDict, workdir: Path) -> None:
    data = lstm.read_set(config)
    baselines = lstm_baselines.run(config, data, workdir)
    runs = lstm_sweep.sweep(config, data, workdir)
    runs[PAPER_RECIPE] = lstm.run(_variant(config, "paper"), data, workdir / "paper")
    _table(workdir / "table1.md", lstm.mosaics(config, data, "test")[1], baselines, runs)
    curves = lstm_figures.learning_curves({name: run.curves for name, run in runs.items()})
    report.write_figure(workdir / "curves.png", curves)
    shown = {name: labels for name, labels in baselines.items() if "blur" not in name}
    shown |= {f"LSTM, h = {h}": runs[f"h = {h}"].predicted for h in config.shown}
    parts = [
        f"After Byeon and Breuel (2014), on {config.mosaics.training:,} training and "
        f"{config.mosaics.test:,} test mosaics of {len(data.names)} classes.",
        Heading("Table 1"),
        "The published figures are area quality. Rows that give h are the LSTM under the tuned "
        f"recipe; the paper's recipe has h = {config.variants.paper.network.hidden}.",
        Table("table1.md"),
        Picture("curves.png", "How each LSTM learned."),
        *_unseen_sample(config, workdir),
        *_figures(config, data, shown, workdir),
    ]
    report.write(config, workdir, "Supervised texture segmentation using 2D LSTM networks", parts)


if __name__ == "__main__":
    runner.run(main)
