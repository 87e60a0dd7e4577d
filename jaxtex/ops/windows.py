"""Sums over a square window around each pixel.

Values are integers, so the sums are exact and the same in every tile, unlike float32 running sums.
An overflow on the way cancels out. Windows are cut at the image's borders.

On a CPU the work is two running sums over strips of rows that fit in the cache. Values are made as
they are needed and reduced at once, so no (H, W, K) array exists, and the time does not depend on
the window's size. Accelerators add up shifted copies of the whole array, in one or two passes for
each axis. A CPU does that too along each row, if the result keeps all K values. A Hopper GPU can
run `window_kernel` instead.
"""

import functools
import numbers
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Integer

from jaxtex import backend
from jaxtex.errors import InputError
from jaxtex.ops import fusion

MAX_WINDOW = 255

_STRIP_ROWS = 32
_KERNEL_HALO = 4096  # The most values of margin that the kernel has registers for.

Row = Callable[[Array], Integer[Array, "W K"]]
Finish = Callable[[Integer[Array, "... K"]], Array]


def check_window(window: int, largest: int = MAX_WINDOW) -> None:
    """Raises `InputError` unless the window is an odd number from 1 to `largest`."""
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
    window: int,
    finish: Finish = lambda sums: sums,
    *,
    first: ArrayLike = 0,
    rows: int | None = None,
) -> Array:
    """Sums K integers over the window around each pixel, and applies `finish` to the sums.

    Args:
      row: a function from a row's index to its (W, K) integers.
      height: the number of rows in the image.
      window: the window's side, an odd number.
      finish: reduces, or converts, the last axis of the sums.
      first: the first row of the result. It may be traced.
      rows: the number of rows in the result; by default, all.

    Returns:
      (rows, W) followed by whatever axes `finish` leaves.

    Raises:
      InputError: if the window is even or out of range.
    """
    check_window(window)
    task = row, height, int(window) // 2, finish, rows or height, jnp.asarray(first, jnp.int32)
    if backend.forms().running_sums:
        return _running_sums(*task)
    return _shifted_sums(*task)


def _inside(read: Callable[[Array], Array], length: int) -> Callable[[Array], Array]:
    """Wraps `read` so that it gives zeros for an index outside 0..length-1."""
    return lambda index: jnp.where((index >= 0) & (index < length), read(index), 0)


def _running_sums(
    row: Row, height: int, radius: int, finish: Finish, rows: int, first: Array
) -> Array:
    """The CPU's form of `window_sums`."""
    values = jax.eval_shape(row, first)
    width, depth = values.shape
    strip_rows = min(_STRIP_ROWS, rows)

    def before(read: Callable, length: int, position: ArrayLike, size: int) -> Array:
        """The sum of the window at `position - 1`, which a running sum starts from."""
        span = jnp.maximum(position - radius - 1, 0), jnp.minimum(position + radius, length)
        zero = jnp.zeros((size, depth), values.dtype)
        return lax.fori_loop(*span, lambda index, total: total + read(index), zero)

    def slide(read: Callable, length: int, emit: Finish, total: Array, positions: Array) -> tuple:
        def step(total: Array, position: Array) -> tuple[Array, Array]:
            entering, leaving = position + radius, position - radius - 1
            total += _inside(read, length)(entering) - _inside(read, length)(leaving)
            return total, emit(total)

        return lax.scan(step, total, positions)

    def across(column_sums: Array) -> Array:
        padded = fusion.materialised(jnp.pad(column_sums[None], [(0, 0), (radius, radius), (0, 0)]))
        return finish(_slide(padded, radius)[0])

    above = before(row, height, first, width)
    if jax.eval_shape(finish, values).ndim == 2:
        # A result that keeps its K values is too large to transpose, so it is written row by row.
        return slide(row, height, across, above, first + jnp.arange(rows))[1]

    def strip(total: Array, positions: Array) -> tuple[Array, Array]:
        total, column_sums = slide(row, height, lambda sums: sums, total, positions)
        column = functools.partial(pick, column_sums, axis=1)
        start = before(column, width, 0, strip_rows)
        return total, slide(column, width, finish, start, jnp.arange(width))[1].swapaxes(0, 1)

    positions = first + jnp.arange(rows + -rows % strip_rows).reshape(-1, strip_rows)
    strips = lax.scan(strip, above, positions)[1]
    return strips.reshape(-1, *strips.shape[2:])[:rows]


def _shifted_sums(
    row: Row, height: int, radius: int, finish: Finish, rows: int, first: Array
) -> Array:
    """The accelerators' form of `window_sums`."""
    values = jax.vmap(_inside(row, height))(first + jnp.arange(-radius, rows + radius))
    values = jnp.pad(values, [(0, 0), (radius, radius), (0, 0)])

    def in_passes(values: Array) -> Array:
        across = _in_order(_slide(_in_order(values), radius))
        return finish(_slide(across.swapaxes(0, 1), radius)).swapaxes(0, 1)

    def fused(values: Array) -> Array:
        from jaxtex.ops.window_kernel import fused_sums  # Pallas is slow to import.

        return finish(fused_sums(values, 2 * radius + 1))

    if _fits_kernel(values, radius) and not backend.why_no_kernels():
        return lax.platform_dependent(values, cuda=fused, default=in_passes)
    return in_passes(values)


def _fits_kernel(values: Array, radius: int) -> bool:
    depth = values.shape[2]
    return values.dtype == jnp.int32 and depth % 2 == 0 and 0 < 2 * radius * depth <= _KERNEL_HALO


def _in_order(array: Array) -> Array:
    """Like `fusion.materialised`, but also keeps the axes in this order in memory.

    The array is stored with its last axes flattened, so that XLA cannot choose another layout.
    """
    return fusion.materialised(array.reshape(len(array), -1)).reshape(array.shape)


def _slide(padded: Array, radius: int) -> Array:
    """Window sums along the middle axis of an array that is padded by `radius` at both ends of it.

    Along that axis, neighbouring threads of a GPU share the values that they read.
    """
    window, length = 2 * radius + 1, padded.shape[1] - 2 * radius

    def shifted(array: Array, starts: range, size: int = length) -> list[Array]:
        return [array[:, start : start + size] for start in starts]

    if window <= backend.forms().one_pass:
        return fusion.total(shifted(padded, range(window)))
    # A wide window takes two passes: sum runs of `run` values, and then sum those runs. The length
    # is chosen for the fewest terms. Values left over need another read, which counts as 8 terms.
    run = min(range(2, window), key=lambda n: n + window // n + window % n + 8 * (window % n > 0))
    runs = _in_order(fusion.total(shifted(padded, range(run), length + window - run)))
    whole = window - window % run
    return fusion.total(shifted(runs, range(0, whole, run)) + shifted(padded, range(whole, window)))
