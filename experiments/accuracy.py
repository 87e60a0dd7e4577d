"""The accuracy of our methods, of af-plus's ablations and of the peers, on every labelled set."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.benchmarks import accuracies, contenders
from experiments.common import report, runner


def main(config: ConfigDict, workdir: Path) -> None:
    field = contenders.named(config.contenders)
    if config.ablation:
        field = contenders.with_ablations(field)
    parts: list[report.Part] = []
    for labels in config.labels:
        parts += accuracies.suite(config, field, labels, workdir)
    parts += accuracies.other_sets(config, field, workdir)
    report.write(config, workdir, "Accuracy", parts)


if __name__ == "__main__":
    runner.run(main, picks=("tasks", "labels", "contenders", "skipped", "ablation"))
