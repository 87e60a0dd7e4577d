"""Times the 2D LSTM's inference and training step beside the plain scan's."""

import functools
import multiprocessing
import resource
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

import jaxtex
from experiments import runner, timing
from experiments.peers.plain_scan import plain_scan, plain_scan_weights
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.parallel import predict
from jaxtex.mdlstm.recipes import Recipe
from jaxtex.mdlstm.training import Trainer, gradient

Calls = dict[str, tuple[Callable[[], Any], ...]]


def _calls(hidden: int, batch: int, side: int) -> Calls:
    """For each job: the plain scan, jaxtex, and jaxtex's pure function under a single `jit`.

    The plain scan's step is only a gradient; jaxtex's has the softmax loss and Adam too.
    """
    rng = np.random.default_rng(0)
    images = rng.standard_normal((batch, side, side, 3), np.float32)
    labels = rng.integers(MDLSTM.classes, size=images.shape[:3])
    network, weights = MDLSTM(hidden), plain_scan_weights(hidden)
    trainer = Trainer(network, Recipe(batch=batch))
    state = trainer.start(3)

    def jitted(function: Callable, *arguments: Any) -> Callable[[], Any]:
        return functools.partial(jax.jit(function), *arguments)

    return {
        "inference": (
            jitted(plain_scan, weights, images),
            lambda: predict(network, state.params, images),
            jitted(network.apply, {"params": state.params}, images),
        ),
        "training step": (
            jitted(jax.grad(lambda *both: jnp.mean(plain_scan(*both) ** 2)), weights, images),
            lambda: trainer.step(state, (images, labels)),
            jitted(functools.partial(gradient, network), state.params, images, labels),
        ),
    }


def _rows(config: ConfigDict, hidden: int, batch: int) -> list[list[object]]:
    rows: list[list[object]] = []
    for job, calls in _calls(hidden, batch, config.side).items():
        cold = [timing.once(call) for call in calls]
        # In turns, so that a change in the machine's load falls on all alike.
        seconds = [[timing.once(call) for call in calls] for _ in range(config.repeats)]
        plain, ours, pure = 1000 * np.median(seconds, 0) / batch
        figures = plain, ours, plain / ours, pure, cold[0], cold[1]
        rows.append([job, hidden, batch, *(f"{figure:.1f}" for figure in figures)])
    return rows


def _segment_large(side: int, path: Path) -> list[object]:
    model = jaxtex.load(path)
    image = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    cold, warm = (timing.once(lambda: model.segment(image)) for _ in range(2))
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return [f"{side}x{side}", f"{cold:.1f}", f"{warm:.1f}", f"{kilobytes / 1000:.0f}"]


def _large_row(side: int, workdir: Path) -> list[object]:
    """Segments one large image in a process of its own, so that the peak memory is that job's."""
    noise = np.random.default_rng(0).integers(256, size=(MDLSTM.classes, 8, 8, 3), dtype=np.uint8)
    samples = {str(index): image for index, image in enumerate(noise)}
    jaxtex.fit_textures(samples, "mdlstm", steps=1, batch=1).save(workdir / "model.npz")
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(_segment_large, (side, workdir / "model.npz"))


def main(config: ConfigDict, workdir: Path) -> None:
    large = runner.step(workdir / "large.json", lambda: _large_row(config.large_side, workdir))
    header = ["image", "first call, s", "later call, s", "peak memory of the process, MB"]
    runner.write_table(workdir / "large.md", header, [large])
    rows = []
    for hidden, batch in config.cases:
        compute = functools.partial(_rows, config, hidden, batch)
        rows += runner.step(workdir / f"h{hidden}-batch{batch}.json", compute)
    header = ["job", "h", "batch", "plain scan, ms an image", "jaxtex", "ratio", "under one jit"]
    header += ["first call: plain scan, s", "jaxtex"]
    runner.write_table(workdir / "speed.md", header, rows)


if __name__ == "__main__":
    runner.run(main)
