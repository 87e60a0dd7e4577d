"""Histograms of code maps, and the distance between them (Waller et al., Eq. 5).

A code map is an (H, W) array of integers from 0 to `bins - 1`.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int32

from jaxtex.errors import InputError
from jaxtex.ops import fusion, tables
from jaxtex.ops.windows import Finish, pick, window_sums

LARGEST_COST = 24.0
"""-ln of the least probability that a code can have, so that no distance is infinite."""


def _per_pixel(sums: Array, window: int) -> Array:
    """Divides each window's sums by its number of pixels, which is smaller at the borders.

    XLA does this in place if the sums are float32.
    """
    reaches = (jnp.minimum(jnp.arange(length), window // 2) for length in sums.shape[:2])
    rows, columns = (reach + reach[::-1] + 1 for reach in reaches)
    return sums / (rows[:, None, None] * columns[None, :, None]).astype(jnp.float32)


@functools.partial(jax.jit, static_argnames=("bins", "window"))
def local_histograms(codes: ArrayLike, bins: int = 10, window: int = 17) -> Float[Array, "H W B"]:
    """The share of each code in the window around each pixel. Windows are cut at the borders.

    Args:
      codes: (H, W) integers from 0 to `bins - 1`.
      bins: the number of codes.
      window: the window's side, an odd number from 1 to 255.

    Returns:
      (H, W, bins) float32 shares, which add up to 1 at each pixel.

    Raises:
      InputError: if the window is even or out of range.

    >>> local_histograms(jnp.array([[0, 0, 1, 1]]), bins=2, window=5)[0, 1].tolist()
    [0.5, 0.5]
    """
    codes = jnp.asarray(codes, jnp.int32)

    def row(y: Array) -> Array:
        return jax.nn.one_hot(pick(codes, y), bins, dtype=jnp.int32)

    return _per_pixel(window_sums(row, len(codes), window, jnp.float32), window)


@functools.partial(jax.jit, static_argnames=("classes", "bins"))
def class_counts(
    codes: ArrayLike, labels: ArrayLike, classes: int, bins: int
) -> Int32[Array, "K B"]:
    """How often each class shows each code. Labels and codes out of range are left out."""
    codes, labels = jnp.asarray(codes, jnp.int32), jnp.asarray(labels, jnp.int32)
    known = (labels >= 0) & (labels < classes) & (codes >= 0) & (codes < bins)
    cells = jnp.where(known, labels * bins + codes, classes * bins)
    return (
        jnp.bincount(cells.ravel(), length=classes * bins).reshape(classes, bins).astype(jnp.int32)
    )


def smoothed(counts: Any, bins: ArrayLike) -> Any:
    """Turns NumPy or JAX counts into probabilities, after adding one to each of `bins` codes."""
    counts = counts.astype(jnp.float32)
    return (counts + 1) / (counts.sum(-1, keepdims=True) + bins)


@functools.partial(jax.jit, static_argnames=("classes", "bins"))
def class_histograms(
    codes: ArrayLike, labels: ArrayLike, classes: int, bins: int = 10
) -> Float[Array, "K B"]:
    """The probability of each code in each class, with add-one smoothing.

    Args:
      codes: code maps, in any shape.
      labels: the class of each code, 0..classes-1. Any other value is unlabelled.
      classes: the number of classes.
      bins: the number of codes.

    Returns:
      (classes, bins) float32 probabilities above 0. Each row adds up to 1.

    >>> class_histograms(jnp.array([0, 0, 1]), jnp.array([0, 0, -1]), classes=2, bins=2).tolist()
    [[0.75, 0.25], [0.5, 0.5]]
    """
    return smoothed(class_counts(codes, labels, classes, bins), bins)


def cost_table(histograms: Float[ArrayLike, "K B"]) -> Float[Array, "B K"]:
    """-ln of class histograms, with a row for each code."""
    return jnp.clip(-jnp.log(jnp.asarray(histograms, jnp.float32)).T, 0, LARGEST_COST)


def summed_costs(
    codes: Sequence[Array] | Array,
    histograms: Sequence[ArrayLike] | Array,
    window: int,
    finish: Finish,
    first: ArrayLike = 0,
    rows: int | None = None,
    extent: Any = None,
) -> tuple[Array, Array]:
    """Sums each class's costs over the window around each pixel, in fixed point (Eq. 5).

    Eq. 5 is linear in the window's histogram, so costs are looked up per pixel and summed over the
    code maps first, and the window is summed once.

    Args:
      codes: N code maps, each (H, W).
      histograms: the (K, bins) class histograms of each map.
      window: the window's side, an odd number.
      finish: reduces or converts the last axis of the sums, which has `tables.lanes(K)` entries.
      first: the first row of the result. It may be traced.
      rows: the number of rows in the result; by default, all.
      extent: the image's own height and width, if the code maps are padded beyond it.

    Returns:
      The result of `finish` at each pixel, and the cost that one fixed-point unit stands for.
    """
    costs = [cost_table(histogram) for histogram in histograms]
    unit = tables.fixed_point_unit(sum(cost.max() for cost in costs), window)
    height = len(codes[0])
    needed = min(height, (rows or height) + window)
    top = jnp.clip(first - window // 2 - 1, 0, height - needed)
    maps, merged = tables.merge(
        [lax.dynamic_slice_in_dim(code, top, needed) for code in codes],
        [tables.to_fixed_point(cost, unit) for cost in costs],
    )
    maps, merged = fusion.materialised((maps, merged))

    def row(y: Array) -> Array:
        values = tables.look_up([pick(code, y - top) for code in maps], merged)
        if extent is None:
            return values
        return jnp.where(
            (y < extent[0]) & (jnp.arange(len(values))[:, None] < extent[1]), values, 0
        )

    return window_sums(row, height, window, finish, first=first, rows=rows), unit


@functools.partial(jax.jit, static_argnames="window")
def likelihoods(
    codes: Sequence[Array] | Array, histograms: Sequence[Array] | Array, window: int = 17
) -> Float[Array, "H W K"]:
    """L(S, M) = -sum over maps f and bins n of S[f, n] ln M[f, n], for each pixel and class.

    S is the histogram of the window around the pixel, and M is the class's. Smaller is likelier.

    Args:
      codes: N code maps, as a list or an (N, H, W) array. They are clipped to their bins.
      histograms: the (K, bins) `class_histograms` of each map, as a list or an (N, K, bins) array.
      window: the window's side, an odd number from 1 to 255.

    Returns:
      (H, W, K) float32 distances, from 0 to N times `LARGEST_COST`.

    Raises:
      InputError: if there is not one histogram for each map, or the window is even or out of range.

    >>> codes, histograms = jnp.array([[[0, 0, 1, 1]]]), jnp.array([[[0.9, 0.1], [0.1, 0.9]]])
    >>> likelihoods(codes, histograms, window=3).argmin(-1).tolist()
    [[0, 0, 1, 1]]
    """
    if len(codes) != len(histograms) or codes[0].ndim != 2 or histograms[0].ndim != 2:
        raise InputError("`likelihoods` takes N (H, W) code maps and N (K, bins) histograms")
    classes = len(histograms[0])
    codes = [jnp.clip(c, 0, h.shape[1] - 1) for c, h in zip(codes, histograms, strict=True)]
    sums, unit = summed_costs(codes, histograms, window, lambda s: jnp.float32(s[..., :classes]))
    return _per_pixel(sums * unit, window)
