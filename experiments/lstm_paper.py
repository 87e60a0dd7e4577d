"""Table 1 and Figures 1 to 3 of Byeon and Breuel (2014), in one report."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.common import report, runner
from experiments.common.report import Heading, Picture, Table
from experiments.papers.lstm import baselines, figures, runs, sections


def main(config: ConfigDict, workdir: Path) -> None:
    data = runs.read_set(config)
    others = baselines.run(config, data, workdir)
    networks = runs.sweep(config, data, workdir)
    networks[sections.PAPER_RECIPE] = runs.run(
        sections.variant_config(config, "paper"), data, workdir / "paper"
    )
    sections.write_table1(
        workdir / "table1.md", runs.mosaics(config, data, "test")[1], others, networks
    )
    curves = figures.learning_curves({name: run.curves for name, run in networks.items()})
    report.write_figure(workdir / "curves.png", curves)
    shown = {name: labels for name, labels in others.items() if "blur" not in name}
    shown |= {f"LSTM, h = {h}": networks[f"h = {h}"].predicted for h in config.shown}
    parts = [
        f"After Byeon and Breuel (2014), on {config.mosaics.training:,} training and "
        f"{config.mosaics.test:,} test mosaics of {len(data.names)} classes.",
        Heading("Table 1"),
        "The published figures are area quality. Rows that give h are the LSTM under the tuned "
        f"recipe; the paper's recipe has h = {config.variants.paper.network.hidden}.",
        Table("table1.md"),
        Picture("curves.png", "How each LSTM learned."),
        *sections.unseen_sample(config, workdir),
        *sections.figure_sections(config, data, shown, workdir),
    ]
    report.write(config, workdir, "Supervised texture segmentation using 2D LSTM networks", parts)


if __name__ == "__main__":
    runner.run(main)
