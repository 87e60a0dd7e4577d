"""Ranks the search's candidates cheaply, from their sketches.

A candidate's sketch is its class costs on a coarse grid of square cells, in place of every pixel.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxtex.af.operators import Operator
from jaxtex.af.scoring import Scorer, each_image
from jaxtex.backend import exact_matmul
from jaxtex.ops.fusion import materialised, total

_BYTES = 2**31  # The most memory that all sketches may take together.


class _Cells(NamedTuple):
    """The cells of the coarse grid that hold labels.

    Attributes:
      place: each cell's index in the flattened grid.
      label: its commonest label.
      weight: how many of its pixels have that label.
    """

    place: Array
    label: Array
    weight: Array


class Sketcher:
    """Up to `count` sketches on a scorer's mosaics, and the sum of those added so far."""

    def __init__(self, scorer: Scorer, count: int) -> None:
        window, labels, classes = scorer.window, scorer.labels, scorer.competitors
        across = 3 if window < 25 else 5
        self._scorer, self._grid = scorer, (max(1, round(window / across)), min(across, window))
        cells = _labelled_cells(labels, self._grid[0], classes, _BYTES // (2 * count * classes))
        self._cells = jax.device_put(cells, labels.device)
        self._margins = jnp.zeros((classes, len(cells.place)), jnp.float32, device=labels.device)
        self._sketches: dict[Operator, Array] = {}

    def sketch(self, operator: Operator) -> Array:
        """An operator's costs on the coarse grid. They are made once, and kept."""
        if operator not in self._sketches:
            codes, costs = self._scorer.encode(operator)
            most = costs.shape[1]
            # Using only two numbers of bins means that only two programs are compiled.
            bins = min(10, most) if operator.bins <= 10 else most
            self._sketches[operator] = _sketch(codes, costs, self._cells, bins, *self._grid)
        return self._sketches[operator]

    def estimate(self, operator: Operator) -> Array:
        """About how many pixels would be right if an operator were added."""
        return _estimate(self._margins, self.sketch(operator), self._cells.weight)

    def add(self, operator: Operator) -> None:
        """Makes an operator part of all later estimates."""
        self._margins += self.sketch(operator)


def _labelled_cells(labels: Array, cell: int, classes: int, limit: int) -> _Cells:
    counts = np.asarray(_label_counts(labels, classes, cell)).reshape(-1, classes)
    index = np.flatnonzero(counts.any(1))
    index = np.sort(np.random.default_rng(0).permutation(index)[:limit])
    return _Cells(*jax.device_get((index, counts[index].argmax(1), counts[index].max(1))))


def _cell_counts(codes: Array, bins: int, cell: int) -> Array:
    """The (rows, columns, bins) histograms of the squares of side `cell`."""
    padding = [(0, -length % cell) for length in codes.shape]
    codes = jnp.pad(codes.astype(jnp.int16), padding, constant_values=-1)
    rows = codes.reshape(-1, cell, 1, codes.shape[1])
    wanted = jnp.arange(bins, dtype=jnp.int16)[None, :, None]
    columns = total((rows[:, y] == wanted).astype(jnp.int16) for y in range(cell))
    columns = materialised(columns).reshape(len(rows), bins, -1, cell)
    return total(columns[..., x] for x in range(cell)).swapaxes(1, 2)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _label_counts(labels: Array, classes: int, cell: int) -> Array:
    return each_image(lambda mosaic: _cell_counts(mosaic, classes, cell), labels)


@functools.partial(jax.jit, static_argnums=(3, 4, 5))
def _sketch(codes: Array, costs: Array, cells: _Cells, bins: int, cell: int, across: int) -> Array:
    """Each class's cost minus the true class's, at each cell. The window is `across` cells wide."""

    def distances(codes: Array, table: Array) -> Array:
        counts = _cell_counts(codes, bins, cell).astype(jnp.float32)
        sums = exact_matmul(counts, table[:bins])
        for _ in range(2):
            padded = jnp.pad(sums, [(across // 2, across // 2), (0, 0), (0, 0)])
            sums = total(padded[n : n + len(sums)] for n in range(across)).swapaxes(0, 1)
        return sums / (cell * across) ** 2

    sampled = each_image(distances, codes, costs).reshape(-1, costs.shape[-1])[cells.place]
    true = jnp.take_along_axis(sampled, cells.label[:, None], 1)
    return (sampled - true).T.astype(jnp.float16)


@jax.jit
def _estimate(margins: Array, sketch: Array, weights: Array) -> Array:
    least = functools.reduce(jnp.minimum, margins + sketch)
    return jnp.where(least >= 0, weights.astype(jnp.int32), 0).sum()
