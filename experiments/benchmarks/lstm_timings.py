"""The timings of the 2D LSTM, which `lstm_speed` and `accelerator` both report."""

import functools
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

import jaxtex
from experiments.benchmarks import lstm_kernel
from experiments.common import kernels, report, runner, timing
from experiments.peers.plain_scan import plain_scan, plain_scan_weights
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.parallel import predict
from jaxtex.mdlstm.recipes import Recipe
from jaxtex.mdlstm.training import Trainer, gradient

Calls = dict[str, tuple[Callable[[], Any], ...]]


def _calls(hidden: int, batch: int, side: int) -> Calls:
    """For each job: the plain scan, jaxtex, and jaxtex's pure function under a single `jit`.

    The plain scan's step is only a gradient; jaxtex's has the softmax loss and Muon too.
    """
    rng = np.random.default_rng(0)
    images = rng.standard_normal((batch, side, side, 3), np.float32)
    labels = rng.integers(MDLSTM.classes, size=images.shape[:3])
    network, weights = MDLSTM(hidden), plain_scan_weights(hidden)
    trainer = Trainer(network, Recipe(batch=batch), jax.local_devices()[:1])
    state = trainer.start(3)

    def jitted(function: Callable, *arguments: Any) -> Callable[[], Any]:
        return functools.partial(jax.jit(function), *jax.device_put(arguments))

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


def _measure(config: ConfigDict, hidden: int, batch: int, kernel: bool) -> dict[str, list[float]]:
    """For each job: its three calls' ms per image, then the seconds of each one's first call."""

    def seconds_per_call(call: Callable[[], Any]) -> float:
        return timing.once(lambda: [call() for _ in range(config.calls)]) / config.calls

    times = {}
    with kernels.switched(kernel):
        for job, calls in _calls(hidden, batch, config.side).items():
            cold = [timing.once(call) for call in calls]
            # The calls take turns, so that a change in the machine's load affects all equally.
            seconds = [[seconds_per_call(call) for call in calls] for _ in range(config.repeats)]
            times[job] = [*(1000 * np.median(seconds, 0) / batch), *cold]
    return times


def _segment_large(side: int, path: Path) -> list[object]:
    model = jaxtex.load(path)
    image = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    cold, warm = (timing.once(lambda: model.segment(image)) for _ in range(2))
    return [f"{side}x{side}", f"{cold:.1f}", f"{warm:.1f}", f"{timing.peak_bytes() / 1e6:.0f}"]


def _large_row(side: int, workdir: Path) -> list[object]:
    """Segments one large image in a process of its own, so that the peak memory is that job's."""
    noise = np.random.default_rng(0).integers(256, size=(MDLSTM.classes, 8, 8, 3), dtype=np.uint8)
    samples = {str(index): image for index, image in enumerate(noise)}
    jaxtex.fit_textures(samples, "mdlstm", steps=1, batch=1).save(workdir / "model.npz")
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_segment_large, side, workdir / "model.npz").result()


def run(config: ConfigDict, workdir: Path) -> None:
    """Writes speed.md for the scan, kernel.md for the fused kernel, and large.md."""

    def times(hidden: int, batch: int, kernel: bool) -> dict[str, list[float]]:
        name = f"{'kernel' if kernel else 'scan'}-h{hidden}-batch{batch}.json"
        return runner.step(workdir / name, lambda: _measure(config, hidden, batch, kernel))

    def target_timings(hidden: int, batch: int, kernel: bool) -> lstm_kernel.Timings:
        """The times that the kernel's targets are checked against.

        For training that is a whole step. For inference it is the call under one `jit`, which
        leaves its result on the device as the plain scan does.
        """
        each = times(hidden, batch, kernel).items()
        return {job: [ms[0], ms[2 if job == "inference" else 1]] for job, ms in each}

    if config.large_side:
        large = runner.step(workdir / "large.json", lambda: _large_row(config.large_side, workdir))
        header = ["image", "first call, s", "later call, s", "peak memory of the process, MB"]
        report.write_table(workdir / "large.md", header, [large])
    rows = []
    for hidden, batch in config.cases:
        for job, (plain, ours, pure, *cold) in times(hidden, batch, False).items():
            cells = plain, ours, plain / ours, pure, *cold[:2]
            rows.append([job, hidden, batch, *(f"{cell:.3g}" for cell in cells)])
    header = ["job", "h", "batch", "plain scan, ms an image", "jaxtex", "ratio", "under one jit"]
    header += ["first call: plain scan, s", "jaxtex"]
    report.write_table(workdir / "speed.md", header, rows)
    lstm_kernel.write_targets(config, workdir, target_timings)
