"""Times af-plus beside the random forest: fitting, segmenting and the scribble loop."""

import functools
from collections.abc import Iterator
from pathlib import Path

import jax.monitoring
import numpy as np
from ml_collections import ConfigDict

from experiments.benchmarks.contenders import fit
from experiments.common import report, runner, timing
from experiments.datasets.tasks import TASKS, Task

_COMPILED = "/jax/core/compile/backend_compile_duration"


def _row(job: str, cold: float, ours: float, theirs: float) -> list[str]:
    return [job, f"{cold:.1f}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]


def _texture_rows(config: ConfigDict) -> Iterator[list[str]]:
    task, models = TASKS["vistex"](config), {}

    def train(contender: str) -> float:
        return timing.once(lambda: models.update({contender: fit(task, contender, config.seed)}))

    yield _row("fit, VisTex", train("af-plus"), train("af-plus"), train("forest"))
    image = task.tests["VisTex quadrants"][0][0]
    ours, theirs = (functools.partial(model.segment, image) for model in models.values())
    yield _row("segment, 512x512", timing.once(ours), timing.warm(ours), timing.warm(theirs, 2))


def _scribble_row(config: ConfigDict) -> list[str]:
    """The first round has half the scribbles. The timed ones have all, and must not compile."""
    task = TASKS["food"](config)
    (image,), (scribbles,) = task.images, task.masks
    fewer = np.where(np.indices(scribbles.shape)[1] // 64 % 2, scribbles, 0)

    def loop(contender: str, mask: np.ndarray) -> float:
        stage = Task([image], [mask], 0, False, task.forest_pixels, {})
        return timing.once(lambda: fit(stage, contender, config.seed).segment(image))

    cold, events = loop("af-plus", fewer), []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: events.append(event)
    )
    rounds = [
        [loop(name, scribbles) for name in ("af-plus", "forest")] for _ in range(config.rounds)
    ]
    job = f"scribbles to result, food ({events.count(_COMPILED)} recompilations)"
    return _row(job, cold, *np.median(rounds, 0))


def main(config: ConfigDict, workdir: Path) -> None:
    rows = [runner.step(workdir / "scribbles.json", lambda: _scribble_row(config))]
    rows += runner.step(workdir / "textures.json", lambda: list(_texture_rows(config)))
    report.write_table(
        workdir / "speed.md", ["job", "cold, s", "warm, s", "forest, s", "ratio"], rows
    )


if __name__ == "__main__":
    runner.run(main)
