"""Sums over a square window around each pixel, at a cost that does not depend on its size.

Values are int32 and may wrap on the way: unlike a float32 running sum, the result is exact, and
the same in every tile. Windows are cut at the image's borders.

On a CPU the work is two running sums over strips that fit in the cache. Values are made as they
are needed and reduced at once, so no (H, W, K) array exists. Accelerators take two `cumsum`s.
"""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Int32

from jaxtex.errors import InputError

MAX_WINDOW = 255

_STRIP_ROWS = 32

Row = Callable[[Array], Int32[Array, "W K"]]
Finish = Callable[[Int32[Array, "... K"]], Array]


def check_window(window: int, largest: int = MAX_WINDOW) -> None:
    """Refuses a window that has no centre or is past the limit."""
    if not (
        isinstance(window, numbers.Integral) and 1 <= int(window) <= largest and window % 2 == 1
    ):
        raise InputError(f"the window must be an odd number from 1 to {largest}, not {window}")


def pick(array: Array, index: Array, axis: int = 0) -> Array:
    """One slice along an axis. An index out of range gives some other slice."""
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)


def window_sums(
    row: Row,
    height: int,
    window: Any,
    finish: Finish = lambda sums: sums,
    *,
    first: ArrayLike = 0,
    rows: int | None = None,
    largest: int | None = None,
) -> Array:
    """`finish` of each pixel's window sums.

    Args:
      row: gives the K values at each pixel of the row with some index.
      height: the number of rows in the image.
      window: the window's side, an odd number.
      finish: reduces, or converts, the last axis of the sums.
      first: the first row of the result. It may be traced.
      rows: the number of rows in the result; by default, all.
      largest: a bound on the window, which may then be traced.
    """
    check_window(largest or window)
    task = (row, height, window // 2, finish, rows or height)
    return lax.platform_dependent(
        jnp.asarray(first, jnp.int32),
        cpu=functools.partial(running_sums, *task),
        default=functools.partial(integral_sums, *task, reach=(largest or window) // 2),
    )


def _inside(read: Callable[[Array], Array], length: int) -> Callable[[Array], Array]:
    return lambda index: jnp.where((index >= 0) & (index < length), read(index), 0)


def running_sums(
    row: Row, height: int, radius: Any, finish: Finish, rows: int, first: Array
) -> Array:
    """The CPU's form of `window_sums`."""
    width, depth = jax.eval_shape(row, first).shape
    strip_rows = min(_STRIP_ROWS, rows)

    def before(read: Callable, length: int, position: ArrayLike, size: int) -> Array:
        """The sum of the window that ends just short of the one at `position`."""
        span = jnp.maximum(position - radius - 1, 0), jnp.minimum(position + radius, length)
        zero = jnp.zeros((size, depth), jnp.int32)
        return lax.fori_loop(*span, lambda index, total: total + read(index), zero)

    def slide(read: Callable, length: int, emit: Finish, total: Array, positions: Array) -> tuple:
        def step(total: Array, position: Array) -> tuple[Array, Array]:
            entering, leaving = position + radius, position - radius - 1
            total += _inside(read, length)(entering) - _inside(read, length)(leaving)
            return total, emit(total)

        return lax.scan(step, total, positions)

    def strip(total: Array, positions: Array) -> tuple[Array, Array]:
        total, column_sums = slide(row, height, lambda sums: sums, total, positions)
        column = functools.partial(pick, column_sums, axis=1)
        start = before(column, width, 0, strip_rows)
        return total, slide(column, width, finish, start, jnp.arange(width))[1].swapaxes(0, 1)

    positions = first + jnp.arange(rows + -rows % strip_rows).reshape(-1, strip_rows)
    strips = lax.scan(strip, before(row, height, first, width), positions)[1]
    return strips.reshape(-1, *strips.shape[2:])[:rows]


def integral_sums(
    row: Row, height: int, radius: Any, finish: Finish, rows: int, first: Array, reach: int
) -> Array:
    """The accelerators' form of `window_sums`. `reach` is at least the radius."""

    def slide(padded: Array, axis: int) -> Array:
        totals, length = padded.cumsum(axis), padded.shape[axis] - 2 * reach - 1
        last = lax.dynamic_slice_in_dim(totals, reach + 1 + radius, length, axis)
        return last - lax.dynamic_slice_in_dim(totals, reach - radius, length, axis)

    values = jax.vmap(_inside(row, height))(first + jnp.arange(-reach - 1, rows + reach))
    return finish(slide(jnp.pad(slide(values, 0), [(0, 0), (reach + 1, reach), (0, 0)]), 1))
