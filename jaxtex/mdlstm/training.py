"""Training a network on batches of labelled images."""

import functools
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from absl import logging
from jaxtyping import Array, ArrayLike, Float, Integer

from jaxtex.errors import InputError
from jaxtex.mdlstm.batches import Batch, Batches
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.parallel import DataParallel
from jaxtex.mdlstm.recipes import Recipe
from jaxtex.progress import Progress, silent

Point = dict[str, float]


class Totals(NamedTuple):
    """Sums over the labelled pixels of a batch."""

    loss: Array
    right: Array
    pixels: Array


class State(NamedTuple):
    params: Any
    optimiser: optax.OptState


class Trained(NamedTuple):
    """The result of a run.

    Attributes:
      params: the weights with the lowest validation loss. Without validation or `keep_best`, the
        last ones.
      curves: a point for each period: `step`, `images` seen, the `loss` and `accuracy` of a pixel
        over that period, and any `validation_loss` and `validation_accuracy` at its end.
    """

    params: Any
    curves: list[Point]


def score(
    network: MDLSTM,
    params: Any,
    images: Float[ArrayLike, "B H W C"],
    labels: Integer[ArrayLike, "B H W"],
) -> Totals:
    """The summed cross-entropy, and the numbers of right and of labelled pixels.

    A label outside 0..K-1 is ignored. This works under `jit`, as do `gradient` and `update`.
    """
    logits = jnp.asarray(network.apply({"params": params}, images))
    targets = jax.nn.one_hot(jnp.asarray(labels, "i4"), network.classes, dtype=logits.dtype)
    loss = optax.softmax_cross_entropy(logits, targets).sum()
    right = (logits.argmax(-1) == labels).sum(dtype=logits.dtype)
    return Totals(loss, right, targets.sum())


def gradient(network: MDLSTM, params: Any, *batch: ArrayLike) -> tuple[Any, Totals]:
    """The gradient of the summed loss, and the batch's `score`."""

    def loss(params: Any) -> tuple[Array, Totals]:
        totals = score(network, params, *batch)
        return totals.loss, totals

    return jax.grad(loss, has_aux=True)(params)


@functools.partial(jax.jit, static_argnums=0)
def update(recipe: Recipe, state: State, summed: Any, totals: Totals) -> State:
    """One step of the optimiser, from the `gradient` of a whole batch."""
    count = jnp.maximum(totals.pixels, 1) if recipe.per_pixel else recipe.batch
    mean = jax.tree.map(lambda part: part / count, summed)
    changes, optimiser = recipe.transformation().update(mean, state.optimiser, state.params)
    return State(optax.apply_updates(state.params, changes), optimiser)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _initial(network: MDLSTM, recipe: Recipe, channels: int) -> State:
    params = network.init(jax.random.key(recipe.seed), jnp.zeros((1, 1, 1, channels)))["params"]
    return State(params, recipe.transformation().init(params))


class Trainer:
    """The steps of a run, spread over `devices`: by default, all that JAX finds."""

    def __init__(
        self, network: MDLSTM, recipe: Recipe, devices: Sequence[jax.Device] | None = None
    ) -> None:
        self._network, self._recipe = network, recipe
        self._parallel = DataParallel(devices or jax.devices())

    def start(self, channels: int) -> State:
        return self._parallel.replicate(_initial(self._network, self._recipe, channels))

    def step(self, state: State, batch: Batch) -> tuple[State, Totals]:
        summed, totals = self._parallel.sum(gradient, self._network, state.params, batch)
        return update(self._recipe, state, summed, totals), totals

    def evaluate(self, params: Any, data: Batch) -> list[Totals]:
        (images, labels), size = data, self._recipe.batch
        parts = ((images[n : n + size], labels[n : n + size]) for n in range(0, len(images), size))
        return [self._parallel.sum(score, self._network, params, part) for part in parts]


def train(
    network: MDLSTM,
    recipe: Recipe,
    batches: Batches,
    *,
    validation: Batch | None = None,
    keep_best: bool = True,
    folder: str | os.PathLike | None = None,
    devices: Sequence[jax.Device] | None = None,
    progress: Progress = silent,
) -> Trained:
    """Trains a network.

    Args:
      network: the network to train, from new random weights.
      recipe: the optimiser, the batch size and the number of steps.
      batches: gives each step's standardised (B, H, W, C) images and their (B, H, W) class
        indices; see `mdlstm.batches`. A label outside 0..K-1 is ignored.
      validation: standardised images and labels, to choose the weights and to stop early.
      keep_best: False returns the last weights, whatever their validation loss. That loss can rise
        while the labels improve, since a network grows sure of its few remaining errors.
      folder: where to keep a checkpoint. A run that finds one goes on exactly as if never stopped.
      devices: the devices that share each batch. By default, all of them, on all hosts.
      progress: wraps the loop over steps.

    Returns:
      The weights as `.params`, and the losses and accuracies along the way as `.curves`.

    Raises:
      InputError: if the loss stops being finite, or `folder` holds a run with other settings.
    """
    trainer = Trainer(network, recipe, devices)
    state = trainer.start(batches(0)[0].shape[-1])
    best, curves = state.params, list[Point]()
    if folder is not None:
        from jaxtex.mdlstm.checkpoints import Checkpoints  # orbax is slow to import.

        checkpoints = Checkpoints(folder, repr((network, recipe)))
        (state, best), curves = checkpoints.restore((state, best))
    done, recent = int(curves[-1]["step"]) if curves else 0, list[Totals]()

    def check(finite: bool, step: int) -> None:
        if not finite:
            kept = f"; the checkpoint of step {done} is kept in {folder}" if folder and done else ""
            raise InputError(f"the loss is not finite by step {step}; lower learning_rate{kept}")

    for step in progress(range(done + 1, recipe.steps + 1), "training"):
        if 0 < recipe.patience <= _periods_since_best(curves):
            break
        state, totals = trainer.step(state, batches(step - 1))
        # Check the previous step's loss. Reading this step's would wait for the device, which would
        # then be idle while the next batch is made.
        check(not recent or math.isfinite(recent[-1].loss), step - 1)
        recent.append(totals)
        if step % recipe.period and step < recipe.steps:
            continue
        point = {"step": step, "images": step * recipe.batch} | _means(recent)
        if validation is not None:
            point |= _means(trainer.evaluate(state.params, validation), "validation_")
        check(all(np.isfinite(x).all() for x in jax.tree.leaves((point, state.params))), step)
        logging.info(", ".join(f"{name} {value:.6g}" for name, value in point.items()))
        curves.append(point)
        done, recent = step, []
        best = best if _periods_since_best(curves) else state.params
        if folder is not None:
            checkpoints.save(step, (state, best), curves)
    return Trained(jax.device_get(best if keep_best else state.params), curves)


def _means(parts: Sequence[Totals], prefix: str = "") -> Point:
    loss, right, pixels = map(math.fsum, zip(*jax.device_get(parts), strict=True))
    return {f"{prefix}loss": loss / max(pixels, 1), f"{prefix}accuracy": right / max(pixels, 1)}


def _periods_since_best(curves: Sequence[Point]) -> int:
    losses = [point["validation_loss"] for point in curves if "validation_loss" in point]
    return int(np.argmin(losses[::-1])) if losses else 0
