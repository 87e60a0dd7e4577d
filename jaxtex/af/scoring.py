"""Scores candidates for the greedy search on one device, on every pixel.

Eq. 5 gives the same integers in either order: look up each pixel's costs and sum them over the
window, or count each code in the window and weight the counts by the costs. A CPU sums costs. An
accelerator is limited by memory traffic, so with few codes and many classes it sums the counts,
which take fewer bytes. That form compiles slowly, so only an exhaustive search uses it.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Int32, UInt16

from jaxtex import backend
from jaxtex.af.operators import Operator, Plan, apply
from jaxtex.errors import InputError
from jaxtex.ops import filters, histograms, tables
from jaxtex.ops.fusion import materialised, total
from jaxtex.ops.intensity import grey
from jaxtex.ops.windows import pick, window_sums

# Scoring by counts is used for operators of up to so many bins, and for these numbers of classes.
_COUNTED_BINS = 10
_COUNTED_CLASSES = range(5, 65)


class _Images(NamedTuple):
    planes: Array
    spectra: filters.Spectrum
    labels: Array


class Scorer:
    """The mosaics, and the costs of the operators added so far.

    Attributes:
      window: the side of the window.
      competitors: how many classes compete in a mosaic.
      labels: the mosaics' labels on the device, as indices into their competing classes.
    """

    def __init__(
        self,
        training: tuple[ArrayLike, ArrayLike],
        mosaics: tuple[ArrayLike, ArrayLike],
        operators: Sequence[Operator],
        stages: int,
        window: int,
        own_classes: bool,
        device: Any,
        exhaustive: bool = False,
    ) -> None:
        training_labels, labels = (_checked_labels(*pair) for pair in (training, mosaics))
        self._classes = int(max(training_labels.max(), labels.max())) + 1
        self._bins = max(operator.bins for operator in operators)
        competing, labels = _competitors(labels, self._classes, own_classes)
        self._competing = jax.device_put(competing, device)
        self._training = _prepare(*jax.device_put((training[0], training_labels), device))
        self._mosaics = _prepare(*jax.device_put((mosaics[0], labels), device))
        self.window, self.competitors, self.labels = (
            window,
            competing.shape[1],
            self._mosaics.labels,
        )
        self._unit = tables.fixed_point_unit((stages + 1) * histograms.LARGEST_COST, window).item()
        self._counts: dict[Operator, Array] = {}

        # `_costs` holds each pixel's costs under the operators added so far. When scoring by
        # counts, `_sums` holds their window sums.
        self._costs = jnp.zeros(
            (*labels.shape, tables.lanes(self.competitors)), "i4", device=device
        )
        self._sums: Array | None = None
        self._by_counts = (
            exhaustive and not backend.forms().running_sums and self.competitors in _COUNTED_CLASSES
        )

    def correct(self, operator: Operator) -> Array:
        """How many pixels of each mosaic would be right if an operator were added."""
        task = *self.encode(operator), self._unit, self.labels, self.window
        if self._sums is not None and operator.bins <= _COUNTED_BINS:
            return _correct_by_counts(self._sums, *task)
        return _correct(self._costs, *task)

    def add(self, operator: Operator) -> None:
        """Makes an operator part of all later scores."""
        self._costs = _add(self._costs, *self.encode(operator), self._unit)
        if self._by_counts:
            self._sums = _window_costs(self._costs, self.competitors, self.window)

    def encode(self, operator: Operator) -> tuple[Array, Array]:
        """The mosaics' codes, and each mosaic's (bins, competitors) table of costs."""

        def codes_of(images: _Images) -> Array:
            return _codes(operator.plan(images.labels.shape[1:]), images)

        if operator not in self._counts:
            self._counts[operator] = histograms.class_counts(
                codes_of(self._training), self._training.labels, self._classes, self._bins
            )
        costs = _tables(self._counts[operator], operator.bins, self._competing)
        return codes_of(self._mosaics), costs


def each_image(function: Callable[..., Array], images: Array, *stacks: Any) -> Array:
    """Maps a function over images and matching `stacks`, in batches that suit the device."""
    most = backend.forms().pixels // math.prod(images.shape[1:3])
    batch = max((n for n in range(2, most + 1) if len(images) % n == 0), default=None)
    return lax.map(lambda items: function(*items), (images, *stacks), batch_size=batch)


def _checked_labels(images: ArrayLike, labels: ArrayLike) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.ndim != 3 or np.shape(images)[:3] != labels.shape or labels.max() < 0:
        raise InputError(
            "the search needs stacks of images and of their labels, with some pixels labelled; "
            f"got shapes {np.shape(images)} and {labels.shape}"
        )
    return labels.astype(np.int16)


def _competitors(labels: np.ndarray, classes: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
    """The classes that compete in each mosaic, and the labels as indices into those lists."""
    if not own:
        return np.tile(np.arange(classes), (len(labels), 1)), labels
    present = [np.unique(mosaic[mosaic >= 0]) for mosaic in labels]
    indices = np.stack([np.searchsorted(*pair) for pair in zip(present, labels, strict=True)])
    lists = np.stack([np.resize(some, max(map(len, present))) for some in present])
    return lists, np.where(labels >= 0, indices, -1).astype(np.int16)


@jax.jit
def _prepare(images: Array, labels: Array) -> _Images:
    planes = jax.vmap(grey)(images)
    return _Images(planes, jax.vmap(filters.spectrum)(planes), labels)


@jax.jit
def _codes(plan: Plan, images: _Images) -> Array:
    return each_image(functools.partial(apply, plan), images.planes, images.spectra)


@jax.jit
def _tables(counts: Array, bins: Array, competing: Array) -> Array:
    return histograms.cost_table(histograms.smoothed(counts, bins))[:, competing].swapaxes(0, 1)


@functools.partial(jax.jit, static_argnums=5)
def _correct(
    base: Array, codes: Array, costs: Array, unit: Array, labels: Array, window: int
) -> Array:
    def count(codes: Array, table: Array, labels: Array, index: Array) -> Array:
        fixed = tables.to_fixed_point(table, unit)
        all_rows = base.reshape(-1, *base.shape[2:])  # Indexing a mosaic would copy it.

        def row(y: Array) -> Array:
            before = pick(all_rows, index * len(codes) + y)
            return before + tables.look_up([pick(codes, y)], [fixed])

        choose = functools.partial(tables.cheapest, allowed=jnp.ones(table.shape[1], bool))
        return (window_sums(row, len(codes), window, choose) == labels).sum()

    return each_image(count, codes, costs, labels, jnp.arange(len(codes)))


@functools.partial(jax.jit, donate_argnums=0)
def _add(base: Array, codes: Array, costs: Array, unit: Array) -> Array:
    def look_up(codes: Array, table: Array) -> Array:
        return tables.look_up([codes], [tables.to_fixed_point(table, unit)])

    return base + jax.vmap(look_up)(codes, costs)


def _window_counts(codes: Array, bins: int, window: int) -> UInt16[Array, "bins H W"]:
    """How often each code occurs in each pixel's window.

    Each code gets a plane of its own, so that a GPU reads many neighbouring values in one load.
    """

    def counts(code: Array) -> Array:
        def row(y: Array) -> Array:
            return (pick(codes, y) == code).astype(jnp.uint16)[:, None]

        return window_sums(row, len(codes), window)[..., 0]

    return jax.vmap(counts)(jnp.arange(bins, dtype=codes.dtype))


@functools.partial(jax.jit, static_argnums=5)
def _correct_by_counts(
    base: Array, codes: Array, costs: Array, unit: Array, labels: Array, window: int
) -> Array:
    def count(codes: Array, table: Array, labels: Array, base: Array) -> Array:
        fixed = tables.to_fixed_point(table[:_COUNTED_BINS], unit).T
        counts = list(materialised(_window_counts(codes, fixed.shape[1], window)).astype(jnp.int32))
        # The product is written out term by term, so that a GPU thread handles several pixels and
        # reads the table once for them all.
        weights = materialised(fixed.ravel())
        sums = [
            plane + total(each * weights[k * len(counts) + n] for n, each in enumerate(counts))
            for k, plane in enumerate(base)
        ]
        return materialised(tables.cheapest_plane(sums) == labels).sum()

    return each_image(count, codes, costs, labels, base)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _window_costs(costs: Array, classes: int, window: int) -> Int32[Array, "N K H W"]:
    def sums(costs: Array) -> Array:
        return window_sums(functools.partial(pick, costs), len(costs), window)

    return each_image(sums, costs)[..., :classes].transpose(0, 3, 1, 2)
