"""Trains a perceptron expert. Noise on its inputs makes up for having few labels."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float, Integer

from jaxtex.af_plus.experts import Perceptron
from jaxtex.af_plus.recipes import Recipe
from jaxtex.backend import exact_matmul

SOURCES = 16
"""The training images are put into this many groups, to measure how images differ."""

_BATCH = 256
_NOISE_ROWS = 8 * _BATCH
_RATE = 0.01
_LABEL_SMOOTHING = 0.02
_SOURCE_NOISE = 2.0  # How many times the usual difference between images is added as noise.

Layers = list[tuple[Any, Any]]
"""The (inputs, outputs) matrix and the bias of each layer."""


class Standardiser(NamedTuple):
    """Brings a group's features to a mean of 0 and a deviation of 1: `(features - mean) * gain`."""

    mean: Float[np.ndarray, " F"]
    gain: Float[np.ndarray, " F"]

    @classmethod
    def of(cls, features: Float[np.ndarray, "points F"]) -> Self:
        """A feature that never varies gets a gain of 0."""
        mean, deviation = features.mean(0, np.float64), features.std(0, np.float64)
        varies = deviation > 1e-5 * np.abs(mean)
        gain = varies / np.where(varies, deviation, 1)
        return cls(mean.astype(np.float32), gain.astype(np.float32))


class TrainingSet(NamedTuple):
    """What a perceptron learns from, in a random order.

    Attributes:
      inputs: the standardised features of each point.
      labels: its class.
      weights: how much it counts. A held-out point counts 0.
      sources: the group of images that it comes from, below `SOURCES`.
    """

    inputs: Float[Any, "points F"]
    labels: Integer[Any, " points"]
    weights: Float[Any, " points"]
    sources: Integer[Any, " points"]


class Draws(NamedTuple):
    """All that is random in one training. NumPy draws it, which saves seconds of compiling.

    Attributes:
      layers: the initial weights.
      noise: rows of noise to add to the inputs.
      mixtures: for each such row, how much of each source's offset to add to it.
      starts: for each step, the first point and the first row of noise of its batch.
    """

    layers: Layers
    noise: Float[Any, "rows F"]
    mixtures: Float[Any, "rows sources"]
    starts: Integer[Any, "steps 2"]

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        widths: Sequence[int],
        points: int,
        classes: int,
        rng: np.random.Generator,
    ) -> Self:
        """Draws for a recipe, given how many features each of its groups has."""

        def normal(*shape: int) -> np.ndarray:
            return rng.standard_normal(shape, np.float32)

        deviations = np.repeat([*recipe.noise.values()], widths).astype(np.float32)
        sizes = itertools.pairwise((len(deviations), recipe.hidden, recipe.hidden, classes))
        last_starts = np.array([points, _NOISE_ROWS]) - _BATCH
        return cls(
            [(normal(n, m) / (3 * n) ** 0.5, np.zeros(m, np.float32)) for n, m in sizes],
            normal(_NOISE_ROWS, len(deviations)) * deviations,
            normal(_NOISE_ROWS, SOURCES) * _SOURCE_NOISE,
            rng.integers(last_starts + 1, size=(recipe.steps, 2), dtype=np.int32),
        )


def _logits(layers: Layers, inputs: Array) -> Array:
    for number, (matrix, bias) in enumerate(layers):
        inputs = exact_matmul(jax.nn.relu(inputs) if number else inputs, matrix) + bias[None]
    return inputs


@jax.jit
def train(
    data: TrainingSet, draws: Draws, decay: Any, haste: Any
) -> tuple[Layers, Float[Array, "points K"]]:
    """Fits the layers with AdamW, in `haste` times fewer steps than were drawn.

    It returns the layers, and their logits for all points.
    """
    classes, steps = len(draws.layers[-1][1]), len(draws.starts)
    noise = draws.noise + exact_matmul(draws.mixtures, _source_offsets(data, classes))
    schedule = optax.warmup_cosine_decay_schedule(_RATE / 25, _RATE, steps // 10, steps)
    optimiser = optax.adamw(lambda count: schedule(count * haste), weight_decay=decay)

    def loss(layers: Layers, starts: Array) -> Array:
        batch = jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, starts[0], _BATCH), data)
        logits = _logits(layers, batch.inputs + lax.dynamic_slice_in_dim(noise, starts[1], _BATCH))
        targets = jax.nn.one_hot(batch.labels, classes, dtype=jnp.float32)
        targets = optax.smooth_labels(targets, _LABEL_SMOOTHING)
        return (optax.softmax_cross_entropy(logits, targets) * batch.weights).mean()

    def step(count: Array, carry: tuple[Layers, Any]) -> tuple[Layers, Any]:
        layers, state = carry
        updates, state = optimiser.update(
            jax.grad(loss)(layers, draws.starts[count]), state, layers
        )
        return optax.apply_updates(layers, updates), state

    layers = lax.fori_loop(0, steps // haste, step, (draws.layers, optimiser.init(draws.layers)))[0]
    return layers, _logits(layers, data.inputs)


def _source_offsets(data: TrainingSet, classes: int) -> Float[Array, "sources F"]:
    """How each group of images differs from the others, once its classes are accounted for.

    The next image will differ in such ways too, so they are added as noise. The rows are scaled so
    that their sum with unit normal weights is one typical difference.
    """

    def shares(groups: Array, count: int) -> tuple[Array, Array]:
        members = jax.nn.one_hot(groups, count, axis=0, dtype=jnp.float32) * data.weights[None]
        sizes = members.sum(1, keepdims=True)
        return members / jnp.maximum(sizes, 1), sizes

    (of_class, _), (of_source, sizes) = shares(data.labels, classes), shares(data.sources, SOURCES)
    mix = exact_matmul(of_source, jax.nn.one_hot(data.labels, classes, dtype=jnp.float32))
    offsets = exact_matmul(of_source - exact_matmul(mix, of_class), data.inputs)
    return offsets * jnp.sqrt(sizes / jnp.maximum(sizes.sum(), 1))


def as_expert(
    layers: Layers, standardisers: Mapping[str, Standardiser], strides: Mapping[str, int]
) -> Perceptron:
    """The trained layers, with each group's standardising multiplied into the first of them."""
    (first, bias), *later = jax.device_get(layers)
    parts = np.split(first, np.cumsum([len(each.mean) for each in standardisers.values()])[:-1])
    inputs = {}
    for (name, (mean, gain)), part in zip(standardisers.items(), parts, strict=True):
        inputs[name] = np.ascontiguousarray(part.T * gain)
        bias = bias - (inputs[name] * mean).sum(1)
    hidden, output = ((np.ascontiguousarray(matrix.T), offsets) for matrix, offsets in later)
    return Perceptron(inputs, bias, hidden, output, tuple((n, strides[n]) for n in inputs))
