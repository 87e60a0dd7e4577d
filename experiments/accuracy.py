"""The accuracy of our methods, of af-plus's ablations and of a random forest, on every set."""

import functools
from pathlib import Path

from ml_collections import ConfigDict

from experiments.benchmarks.contenders import fit
from experiments.common import report, runner
from experiments.datasets.tasks import TASKS, Task
from jaxtex import metrics


def _scores(task: Task, contender: str, seed: int) -> dict[str, list[float]]:
    """The accuracy and mean IoU on each test, over all its pixels."""
    model, scores = fit(task, contender, seed), {}
    for name, (images, truths) in task.tests.items():
        each = map(metrics.confusion, map(model.segment, images), truths)
        total = sum(each, metrics.Confusion())
        scores[name] = [total.accuracy, total.mean_iou]
    return scores


def main(config: ConfigDict, workdir: Path) -> None:
    rows = []
    for name in config.tasks:
        task = TASKS[name](config)
        results = [
            runner.step(
                workdir / name / f"{contender}.json",
                functools.partial(_scores, task, contender, config.seed),
            )
            for contender in config.contenders
        ]
        for test in task.tests:
            rows.append([test, *(f"{100 * r[test][0]:.1f} / {r[test][1]:.2f}" for r in results)])
    header = ["accuracy, % / mean IoU", *config.contenders]
    report.write_table(workdir / "accuracy.md", header, rows)


if __name__ == "__main__":
    runner.run(main)
