"""Trains all the experts on a table of features."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxtex.af_plus import perceptron_training, table_training
from jaxtex.af_plus.experts import CodeTables, Expert
from jaxtex.af_plus.perceptron_training import SOURCES, Draws, Standardiser, TrainingSet
from jaxtex.af_plus.points import Points
from jaxtex.af_plus.recipes import TABLES, Recipe
from jaxtex.af_plus.scenes import Scene
from jaxtex.backend import in_parallel
from jaxtex.errors import InputError
from jaxtex.features.code_maps import map_level, map_names

_TABLE_POINTS = 2048  # For each class, and at least four times that. The tables need no more.
_STANDARD_POINTS = 4096
_MOST_SQUARES = 24_000
_PENALTY = 2.0  # The tables' L2 penalty, times the number of 8x8 squares that hold labels.


class Trained(NamedTuple):
    """An expert, and its (points, K) logits for the points that it was trained or tested on."""

    expert: Expert
    logits: np.ndarray


class Trainer:
    """Trains any expert on any of the points.

    Args:
      features: each group's features at each point. They are standardised in place.
      scenes: what the points were drawn from.
      points: the points.
      strides: each group's stride.
      recipes: the perceptrons, by name.
      tables: the code maps' expert, which has no tables yet.
      learn: whether its tables are learned, in place of counted.
      rng: seeds each perceptron.

    Raises:
      InputError: if a group has a value that is not finite.
    """

    def __init__(
        self,
        features: Mapping[str, np.ndarray],
        scenes: Sequence[Scene],
        points: Points,
        strides: Mapping[str, int],
        recipes: Mapping[str, Recipe],
        tables: CodeTables,
        learn: bool,
        rng: np.random.Generator,
    ) -> None:
        self.features, self.strides, self.recipes = features, strides, recipes
        self.tables, self.learn, self.classes = tables, learn, int(points.label.max()) + 1
        self.sources = np.array([s.source % SOURCES for s in scenes], np.int32)[points.scene]
        self.squares = sum(scene.labelled_squares() for scene in scenes)
        self.seeds = dict(zip(recipes, rng.integers(2**31, size=len(recipes)), strict=True))
        self.standardisers = {}
        for name in features.keys() - {TABLES}:
            values = features[name]
            if not np.isfinite(values).all():
                raise InputError(f"the features {name!r} have NaN or infinite values")
            mean, gain = self.standardisers[name] = Standardiser.of(values[:_STANDARD_POINTS])
            values -= mean
            values *= gain

    def train(
        self,
        name: str,
        points: np.ndarray | slice,
        labels: np.ndarray,
        weightings: Sequence[np.ndarray],
    ) -> list[Trained]:
        """The named expert, trained once for each weighting of some points with these labels."""
        if name == TABLES:
            return self._tables(self.features[TABLES][points], labels, weightings)
        recipe, rng = self.recipes[name], np.random.default_rng(self.seeds[name])
        standardisers = {group: self.standardisers[group] for group in recipe.noise}
        parts = [self.features[group][points] for group in recipe.noise]
        draws = Draws.of(recipe, [part.shape[1] for part in parts], len(labels), self.classes, rng)
        inputs, draws = jax.device_put((np.hstack(parts), draws))

        def train(weights: np.ndarray) -> Trained:
            data = TrainingSet(inputs, labels, weights, self.sources[points])
            # An expert that is only validated need not be the best, so it gets half the steps.
            haste = np.int32(1 if weights.all() else 2)
            layers, logits = perceptron_training.train(data, draws, np.float32(recipe.decay), haste)
            expert = perceptron_training.as_expert(layers, standardisers, self.strides)
            return Trained(expert, np.asarray(logits))

        return list(in_parallel(train, weightings))

    def _tables(
        self, taps: np.ndarray, labels: np.ndarray, weightings: Sequence[np.ndarray]
    ) -> list[Trained]:
        used = slice(_TABLE_POINTS * max(self.classes, 4))
        weights = np.stack(weightings, 1)[used]
        weights /= np.maximum(weights.sum(0), 1e-9)
        # Each level has a quarter of the independent samples of the last, and is trusted less.
        levels = np.array([map_level(name) for name in map_names(self.tables.planes)])
        penalty = (_PENALTY / min(self.squares, _MOST_SQUARES) * 4.0 ** (levels - 1)).astype(
            np.float32
        )
        histograms = table_training.window_histograms(taps)
        solve = table_training.learn_tables if self.learn else table_training.count_tables
        solved = solve(histograms[used], labels[used], weights, penalty, self.classes)
        logits = np.asarray(table_training.logits(solved, histograms))
        experts = (dataclasses.replace(self.tables, tables=each) for each in np.asarray(solved))
        return list(map(Trained, experts, logits))
