"""The sections of the LSTM paper's report: Table 1, the figures and the unseen samples."""

import copy
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from experiments.common import report
from experiments.common.report import Heading, Part, Picture, Table
from experiments.papers.lstm import figures, runs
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


def variant_config(config: ConfigDict, name: str) -> ConfigDict:
    """A copy of the config, with the changes of `config.variants[name]`."""
    changed = copy.deepcopy(config)
    changed.update(config.variants[name].to_dict())
    return changed


def write_table1(
    path: Path,
    truth: np.ndarray,
    baselines: Mapping[str, np.ndarray],
    networks: Mapping[str, runs.Run],
) -> None:
    """Writes every method's scores, beside the published ones."""

    def row(name: str, predicted: np.ndarray, seen: str = "") -> list[object]:
        *qualities, accuracy = runs.scores(predicted, truth)
        published = f"{PUBLISHED[name]:.2f}" if name in PUBLISHED else ""
        # GMM-HMRF gets no pixel accuracy, since its regions were given classes using the truth.
        return [name, seen, published, *qualities, "" if "GMM" in name else accuracy]

    rows = [row("constant prediction", np.zeros_like(truth))]
    rows += [row(name, predicted) for name, predicted in baselines.items()]
    rows += [
        row(name, run.predicted, f"{run.curves[-1]['images']:,}") for name, run in networks.items()
    ]
    report.write_table(path, ["method", "images seen", "published", *runs.SCORES], rows)


def figure_sections(
    config: ConfigDict, data: BlobSet, methods: Mapping[str, np.ndarray], workdir: Path
) -> list[Part]:
    """Writes Figures 1 to 3, and returns their parts of the report."""
    images, truth = runs.mosaics(config, data, "test")
    quality = np.mean([runs.qualities(predicted, truth) for predicted in methods.values()], 0)
    hardest = np.argsort(quality)[: figures.EXAMPLES].tolist()
    panels = images, {"truth": truth, **methods}, data.names
    captioned = {
        "How a blob mosaic is made.": figures.generation(data, config.side),
        "The first test mosaics, with each result's area quality. Each region of GMM-HMRF has the "
        "colour of a different class, matched to the truth.": figures.examples(*panels),
        "The hardest test mosaics, by the mean area quality of the methods shown.": (
            figures.examples(*panels, hardest)
        ),
    }
    parts = list[Part]()
    for number, (caption, figure) in enumerate(captioned.items(), 1):
        report.write_figure(workdir / f"figure{number}.png", figure)
        parts += [Heading(f"Figure {number}"), Picture(f"figure{number}.png", caption)]
    return parts


def unseen_sample(config: ConfigDict, workdir: Path) -> list[Part]:
    """Trains on the "unseen-sample" split, and returns its part of the report."""
    folder = "unseen-sample"
    changed = variant_config(config, folder)
    try:
        data = runs.read_set(changed)
    except InputError as error:  # A user's own data need not have physical samples.
        return [Heading("Unseen samples"), f"Not run: {error}."]
    runs.run_and_write(changed, data, workdir / folder)
    text = "Trained again, and tested on a physical sample of each material that it never saw."
    return [Heading("Unseen samples"), text, Table(f"{folder}/table.md")]
