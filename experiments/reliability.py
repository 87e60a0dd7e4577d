"""How far a fit can be trusted: changed images, confidence, novelty and rounds of corrections."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from experiments.benchmarks.reliabilities import PARTS, Figures, Trial
from experiments.common import report, runner
from jaxtex.errors import InputError
from jaxtex.progress import bars


def _rows(results: Sequence[Figures]) -> Iterator[list[str]]:
    """A row for each figure: its value in each task, then its mean over those that have it."""
    for name in results[0]:
        values = [figures[name] for figures in results]
        known = [value for value in values if value is not None]
        yield [name, *map(report.number, [*values, float(np.mean(known)) if known else None])]


def main(config: ConfigDict, workdir: Path) -> None:
    if unknown := [part for part in config.parts if part not in PARTS]:
        raise InputError(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    trials = [Trial(config, name, workdir / name) for name in config.tasks]
    parts: list[report.Part] = []
    for part in config.parts:
        heading, measure = PARTS[part]
        results = [
            runner.step(trial.folder / f"{part}.json", functools.partial(measure, trial))
            for trial in bars(trials, heading)
        ]
        report.write_table(workdir / f"{part}.md", ["%", *config.tasks, "mean"], _rows(results))
        parts += [report.Heading(heading), report.Table(f"{part}.md")]
    report.write(config, workdir, "Reliability on the suite, from scribbles", parts)


if __name__ == "__main__":
    runner.run(main, picks=("tasks", "parts"))
