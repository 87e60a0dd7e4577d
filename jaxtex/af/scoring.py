"""Scores candidates for the greedy search on one device: exactly, or from a coarse sketch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike

from jaxtex.af.operators import Operator, Plan, apply
from jaxtex.errors import InputError
from jaxtex.ops import filters, histograms, tables
from jaxtex.ops.fusion import stored, total
from jaxtex.ops.intensity import grey
from jaxtex.ops.windows import pick, window_sums

_SKETCH_BYTES = 2**31  # For all candidates together.


class _Images(NamedTuple):
    planes: Array
    spectra: filters.Spectrum
    labels: Array


class _Cells(NamedTuple):
    """The labelled cells of the coarse grid: where they are, their main label and its pixels."""

    place: Array
    label: Array
    weight: Array


class Scorer:
    """The mosaics, the costs of the operators added so far, and the candidates' sketches."""

    def __init__(
        self,
        training: tuple[ArrayLike, ArrayLike],
        mosaics: tuple[ArrayLike, ArrayLike],
        operators: Sequence[Operator],
        stages: int,
        window: int,
        own_classes: bool,
        device: Any,
    ) -> None:
        training_labels, labels = (_checked_labels(*pair) for pair in (training, mosaics))
        self._classes = int(max(training_labels.max(), labels.max())) + 1
        self._bins = max(operator.bins for operator in operators)
        self._window = window
        competing, labels = _competitors(labels, self._classes, own_classes)
        cells_across = 3 if window < 25 else 5
        self._grid = max(1, round(window / cells_across)), min(cells_across, window)
        limit = _SKETCH_BYTES // (2 * len(operators) * competing.shape[1])
        cells = _labelled_cells(labels, self._grid[0], competing.shape[1], limit)

        self._competing, self._cells = jax.device_put((competing, cells), device)
        self._training = _prepare(*jax.device_put((training[0], training_labels), device))
        self._mosaics = _prepare(*jax.device_put((mosaics[0], labels), device))
        self._unit = tables.fixed_point_unit((stages + 1) * histograms.LARGEST_COST, window).item()
        lanes = tables.lanes(competing.shape[1])
        self._costs = jnp.zeros((*labels.shape, lanes), jnp.int32, device=device)
        self._margins = jnp.zeros(
            (competing.shape[1], len(cells.place)), jnp.float32, device=device
        )
        self._sketches: dict[Operator, Array] = {}

    def sketch(self, operator: Operator) -> int:
        """Keeps an operator's costs on the coarse grid, for `estimate`. Returns their bytes."""
        self._sketches[operator] = self._sketch(operator, *self._encode(operator))
        return self._sketches[operator].block_until_ready().nbytes

    def estimate(self, operator: Operator) -> Array:
        """About how many pixels would be right if a sketched operator were added."""
        return _estimate(self._margins, self._sketches[operator], self._cells.weight)

    def correct(self, operator: Operator) -> Array:
        """How many pixels of each mosaic would be right if an operator were added."""
        codes, costs = self._encode(operator)
        return _correct(self._costs, codes, costs, self._unit, self._mosaics.labels, self._window)

    def add(self, operator: Operator) -> None:
        """Makes an operator part of all later scores."""
        codes, costs = self._encode(operator)
        self._margins += self._sketch(operator, codes, costs)
        self._costs = _add(self._costs, codes, costs, self._unit)

    def _encode(self, operator: Operator) -> tuple[Array, Array]:
        """The mosaics' codes, and each mosaic's (bins, competitors) table of costs."""
        training, mosaics = (
            _codes(operator.plan(images.labels.shape[1:]), images)
            for images in (self._training, self._mosaics)
        )
        counts = histograms.class_counts(training, self._training.labels, self._classes, self._bins)
        return mosaics, _tables(counts, operator.bins, self._competing)

    def _sketch(self, operator: Operator, codes: Array, costs: Array) -> Array:
        bins = 10 if operator.bins <= 10 else self._bins  # Two programs serve the whole bank.
        return _sketch(codes, costs, self._cells, bins, *self._grid)


def _checked_labels(images: ArrayLike, labels: ArrayLike) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.ndim != 3 or np.shape(images)[:3] != labels.shape or labels.max() < 0:
        raise InputError(
            "the search needs stacks of images and of their labels, with some pixels labelled; "
            f"got shapes {np.shape(images)} and {labels.shape}"
        )
    return labels.astype(np.int16)


def _competitors(labels: np.ndarray, classes: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
    """The classes that compete in each mosaic, and the labels as places in those lists."""
    if not own:
        return np.tile(np.arange(classes), (len(labels), 1)), labels
    present = [np.unique(mosaic[mosaic >= 0]) for mosaic in labels]
    places = np.stack([np.searchsorted(*pair) for pair in zip(present, labels, strict=True)])
    lists = np.stack([np.resize(some, max(map(len, present))) for some in present])
    return lists, np.where(labels >= 0, places, -1).astype(np.int16)


def _labelled_cells(labels: np.ndarray, cell: int, classes: int, limit: int) -> _Cells:
    counts = np.asarray(_label_counts(labels, classes, cell)).reshape(-1, classes)
    index = np.flatnonzero(counts.any(1))
    index = np.sort(np.random.default_rng(0).permutation(index)[:limit])
    return _Cells(*jax.device_get((index, counts[index].argmax(1), counts[index].max(1))))


def _each_image(function: Callable[..., Array], *stacks: Any) -> Array:
    """One image at a time stays in a CPU's cache; an accelerator wants several at once."""
    batch = None if jax.default_backend() == "cpu" else 10
    return lax.map(lambda items: function(*items), stacks, batch_size=batch)


def _cell_counts(codes: Array, bins: int, cell: int) -> Array:
    """The (rows, columns, bins) histograms of the squares of side `cell`."""
    padding = [(0, -length % cell) for length in codes.shape]
    codes = jnp.pad(codes.astype(jnp.int16), padding, constant_values=-1)
    rows = codes.reshape(-1, cell, 1, codes.shape[1])
    wanted = jnp.arange(bins, dtype=jnp.int16)[None, :, None]
    columns = total((rows[:, y] == wanted).astype(jnp.int16) for y in range(cell))
    columns = stored(columns).reshape(len(rows), bins, -1, cell)
    return total(columns[..., x] for x in range(cell)).swapaxes(1, 2)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _label_counts(labels: Array, classes: int, cell: int) -> Array:
    return _each_image(lambda mosaic: _cell_counts(mosaic, classes, cell), labels)


@jax.jit
def _prepare(images: Array, labels: Array) -> _Images:
    planes = jax.vmap(grey)(images)
    return _Images(planes, jax.vmap(filters.spectrum)(planes), labels)


@jax.jit
def _codes(plan: Plan, images: _Images) -> Array:
    return _each_image(functools.partial(apply, plan), images.planes, images.spectra)


@jax.jit
def _tables(counts: Array, bins: Array, competing: Array) -> Array:
    return histograms.cost_table(histograms.smoothed(counts, bins))[:, competing].swapaxes(0, 1)


@functools.partial(jax.jit, static_argnums=(3, 4, 5))
def _sketch(codes: Array, costs: Array, cells: _Cells, bins: int, cell: int, across: int) -> Array:
    """Each class's cost above the true one's, with the window rounded to whole cells."""

    def distances(codes: Array, table: Array) -> Array:
        counts = _cell_counts(codes, bins, cell).astype(jnp.float32)
        sums = jnp.matmul(counts, table[:bins], precision="highest")
        for _ in range(2):
            padded = jnp.pad(sums, [(across // 2, across // 2), (0, 0), (0, 0)])
            sums = total(padded[n : n + len(sums)] for n in range(across)).swapaxes(0, 1)
        return sums / (cell * across) ** 2

    sampled = _each_image(distances, codes, costs).reshape(-1, costs.shape[-1])[cells.place]
    true = jnp.take_along_axis(sampled, cells.label[:, None], 1)
    return (sampled - true).T.astype(jnp.float16)


@jax.jit
def _estimate(margins: Array, sketch: Array, weights: Array) -> Array:
    least = functools.reduce(jnp.minimum, margins + sketch)
    return jnp.where(least >= 0, weights.astype(jnp.int32), 0).sum()


@functools.partial(jax.jit, static_argnums=5)
def _correct(
    base: Array, codes: Array, costs: Array, unit: Array, labels: Array, window: int
) -> Array:
    def count(index: Array, codes: Array, table: Array, labels: Array) -> Array:
        fixed = tables.to_fixed_point(table, unit)
        all_rows = base.reshape(-1, *base.shape[2:])  # Indexing a mosaic would copy it.

        def row(y: Array) -> Array:
            return pick(all_rows, index * len(codes) + y) + tables.look_up(
                [pick(codes, y)], [fixed]
            )

        choose = functools.partial(tables.cheapest, allowed=jnp.ones(table.shape[1], bool))
        return (window_sums(row, len(codes), window, choose) == labels).sum()

    return _each_image(count, jnp.arange(len(codes)), codes, costs, labels)


@functools.partial(jax.jit, donate_argnums=0)
def _add(base: Array, codes: Array, costs: Array, unit: Array) -> Array:
    def look_up(codes: Array, table: Array) -> Array:
        return tables.look_up([codes], [tables.to_fixed_point(table, unit)])

    return base + jax.vmap(look_up)(codes, costs)
