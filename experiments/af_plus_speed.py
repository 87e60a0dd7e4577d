"""Times the fit and the segmentation of af-plus with each backbone, beside the peers."""

import dataclasses
import functools
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from experiments.benchmarks import contenders
from experiments.benchmarks.contenders import Contender
from experiments.common import report, runner, timing
from experiments.datasets.tasks import suite_task

Times = dict[str, dict[str, float]]  # Each job's `cold` and `warm` seconds, and `recompilations`.

_STRIPE = 16  # The first fit sees the scribbles in every other stripe of this many columns.


def _times(config: ConfigDict, name: str, contender: Contender) -> Times:
    """The cold fit has half the scribbles. The warm one has all, and should compile nothing."""
    task, models = suite_task(config.suite, name, "scribbles"), []
    fewer = [mask * (np.arange(mask.shape[1]) // _STRIPE % 2 == 0) for mask in task.masks]
    image = task.tests[name].images[0]
    for axis in (0, 1):
        image = image.take(range(config.side), axis, mode="wrap")

    def fit(masks: list[np.ndarray]) -> None:
        models.append(contenders.fit(config, dataclasses.replace(task, masks=masks), contender))

    def segment() -> np.ndarray:
        return models[-1].segment(image)

    compiles = contender["method"] != "forest"  # The forest is no slower on its first call.
    cold_fit = {"cold": timing.once(lambda: fit(fewer))} if compiles else {}
    cold_segment = {"cold": timing.once(segment)} if compiles else {}
    with timing.Compilations() as refitting:
        warm_fit = timing.once(lambda: fit(list(task.masks)))
    with timing.Compilations() as segmenting:
        if compiles:
            segment()  # The new fit may have kept other experts, which are compiled here.
    warm_segment = timing.median_over(segment, config.seconds)
    return {
        "fit": cold_fit | {"warm": warm_fit, "recompilations": refitting.count},
        "segment": cold_segment | {"warm": warm_segment, "recompilations": segmenting.count},
    }


def main(config: ConfigDict, workdir: Path) -> None:
    field, times = contenders.named(config.contenders), {}
    for title, contender in field.items():
        jax.clear_caches()  # No contender may use what another compiled.
        for name in config.tasks:
            measure = functools.partial(_times, config, name, contender)
            times[name, title] = runner.step(workdir / name / f"{title}.json", measure)
    peers = [title for title, contender in field.items() if contenders.is_peer(contender)]

    def row(job: str, name: str, title: str) -> list[object]:
        ours = times[name, title][job]
        ratios = (f"{times[name, peer][job]['warm'] / ours['warm']:.1f}x" for peer in peers)
        seconds = report.number(ours.get("cold")), f"{ours['warm']:.2f}"
        return [f"{job}, {name}", title, *seconds, *ratios, ours["recompilations"]]

    header = ["job", "contender", "cold, s", "warm, s", *(f"speed over {peer}" for peer in peers)]
    rows = [
        row(job, n, title) for job in ("fit", "segment") for n in config.tasks for title in field
    ]
    report.write_table(workdir / "speed.md", [*header, "recompilations on a refit"], rows)


if __name__ == "__main__":
    runner.run(main, picks=("tasks", "contenders"))
