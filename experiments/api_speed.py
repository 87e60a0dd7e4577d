"""Times every public function and command, cold and warm, beside its peer, with its memory."""

import functools
import re
from pathlib import Path

from ml_collections import ConfigDict

from experiments.benchmarks.api import jobs
from experiments.benchmarks.api.cases import Case
from experiments.benchmarks.api.measures import Result, cell_text, measure_command, measure_function
from experiments.common import report, runner
from experiments.common.backbones import backbone_setting
from jaxtex.model.registry import METHODS
from jaxtex.progress import bars


def main(config: ConfigDict, workdir: Path) -> None:
    cases = [Case(h, w, classes, workdir.absolute() / "files") for h, w, classes in config.cases]
    functions = dict(jobs.FUNCTIONS)
    for method in METHODS:
        settings = backbone_setting(method, config.backbone)
        functions |= jobs.model_jobs(method, {**settings, **config.settings.get(method, {})})
    measures = {name: functools.partial(measure_function, *job) for name, job in functions.items()}
    measures |= {
        f"jaxtex {name}": functools.partial(measure_command, [name, *arguments])
        for name, arguments in jobs.commands(config.backbone).items()
    }
    measures = {name: how for name, how in measures.items() if re.search(config.jobs, name)}
    results: dict[str, dict[Case, Result]] = {name: {} for name in measures}
    for case in cases:
        for name in bars(list(measures), str(case)):
            if case == cases[0] or name not in config.sizeless:
                path = workdir / "results" / f"{case} {name}.json"
                results[name][case] = runner.step(path, functools.partial(measures[name], case))
    peers = {name: peer.name for name, (_, peer) in functions.items() if peer}
    header = ["job", "peer", *(f"{c.width}x{c.height}, {c.classes} classes" for c in cases)]
    rows = [
        [name, peers.get(name, ""), *(cell_text(row.get(case)) for case in cases)]
        for name, row in results.items()
    ]
    report.write_table(workdir / "speed.md", header, rows)


if __name__ == "__main__":
    runner.run(main)
