"""Checks the fused kernel against the scan, and judges it by its targets, for `lstm_speed`."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from experiments.common import kernels, report, runner
from jaxtex.backend import unfit_for_kernels
from jaxtex.data.blobs import blob_mosaics
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.recipes import Recipe
from jaxtex.mdlstm.training import gradient, train

HEADLINE = 30, 32  # The hidden size and batch with the higher targets.

Timings = dict[str, list[float]]  # For each job, ms an image: the plain scan's and jaxtex's.


def _scan_and_kernel(compute: Callable[[], Any]) -> Iterator[Any]:
    """Yields the result of `compute` with the kernel off, and then with it on."""
    for on in (False, True):
        with kernels.switched(on):
            result = jax.device_get(compute())
        yield result


def _errors(network: MDLSTM, batch: int, side: int) -> list[float]:
    """The relative error of the logits, and the largest of any parameter's gradient."""
    rng = np.random.default_rng(0)
    images = rng.standard_normal((batch, side, side, 3), np.float32)
    labels = rng.integers(network.classes, size=images.shape[:3])
    params = jax.jit(network.init)(jax.random.key(0), images)["params"]

    def results(params: Any, *batch: np.ndarray) -> Any:
        return network.apply({"params": params}, batch[0]), gradient(network, params, *batch)[0]

    with jax.default_matmul_precision("highest"):
        both = _scan_and_kernel(lambda: jax.jit(results)(params, images, labels))
        errors = jax.tree.map(lambda a, b: np.linalg.norm(b - a) / np.linalg.norm(a), *both)
    # An error of exactly 0 means that the kernel did not run. As NaN, it misses the target.
    return [float(np.max(jax.tree.leaves(part))) or np.nan for part in errors]


def _training_gaps(config: ConfigDict) -> list[float]:
    """The gaps in final loss and accuracy between training with the scan and with the kernel.

    The data are mosaics of noise whose classes differ slightly in colour.
    """
    (hidden, batch), steps, rng = config.cases[0], config.training_steps, np.random.default_rng(0)
    colours = rng.normal(0, 0.5, (MDLSTM.classes, 3))
    samples = [[rng.normal(colour, 1, (256, 256, 3)).astype("f4")] for colour in colours]
    batches = functools.partial(blob_mosaics, samples, batch, side=config.side)  # Seeded by step.
    recipe = Recipe(steps, batch, period=max(steps // 4, 1))
    scan, kernel = _scan_and_kernel(lambda: train(MDLSTM(hidden), recipe, batches).curves[-1])
    return [abs(kernel["loss"] / scan["loss"] - 1), abs(kernel["accuracy"] - scan["accuracy"])]


def write_targets(
    config: ConfigDict, workdir: Path, timings: Callable[[int, int, bool], Timings]
) -> None:
    """Writes kernel.md. `timings(hidden, batch, on)` times a case with the kernel on or off."""
    absent = unfit_for_kernels()
    rows = []

    def add(check: str, case: str, value: float, sign: str, target: float, *ms: float) -> None:
        met = value >= target if sign == "at least" else value <= target
        verdict = f"not run: {absent}" if absent else "met" if met else "missed"
        times = ["" if np.isnan(time) else f"{time:.3g}" for time in ms or [np.nan] * 3]
        result = "" if absent else f"{value:.4g}"
        rows.append([check, case, *times, result, f"{sign} {target:g}", verdict])

    def measured(name: str, compute: Callable[..., list[float]], *arguments: Any) -> list[float]:
        run = functools.partial(compute, *arguments)
        return [np.nan] * 2 if absent else runner.step(workdir / f"kernel-{name}.json", run)

    networks: list[tuple[Any, dict[str, Any]]] = [(sizes, {}) for sizes in config.cases]
    networks += [(config.cases[0], dict(settings)) for settings in config.other_networks]
    for index, ((hidden, batch), settings) in enumerate(networks):
        case = f"h = {hidden}, batch {batch}" + "".join(f", {k} {v}" for k, v in settings.items())
        network = MDLSTM(hidden, **settings)
        outputs, gradients = measured(f"errors-{index}", _errors, network, batch, config.side)
        add("outputs, relative error", case, outputs, "at most", 1e-3)
        add("gradients, relative error", case, gradients, "at most", 1e-2)

    loss, accuracy = measured("training", _training_gaps, config)
    case = "h = {}, batch {}, {} steps".format(*config.cases[0], config.training_steps)
    add("last loss, relative gap", case, loss, "at most", 0.05)
    add("last accuracy, gap", case, accuracy, "at most", 0.01)

    for hidden, batch in config.cases:
        case, headline = f"h = {hidden}, batch {batch}", (hidden, batch) == HEADLINE
        for job, (plain, scan) in timings(hidden, batch, False).items():
            plain, kernel = (plain, np.nan) if absent else timings(hidden, batch, True)[job]
            ratio, target = plain / kernel, 5 if headline else 3
            add(
                f"{job}, times the plain scan", case, ratio, "at least", target, plain, scan, kernel
            )
            if headline and job == "training step":
                add("training, images a second", case, 1000 / kernel, "at least", 6000)

    header = ["check", "case", "plain scan, ms an image", "tuned scan", "kernel"]
    report.write_table(workdir / "kernel.md", [*header, "result", "target", "verdict"], rows)
