"""Look-up tables of class costs, in the fixed point that `window_sums` needs."""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int32, Integer

from jaxtex import backend
from jaxtex.ops.fusion import total

_LARGEST = 2**31 - 1


def fixed_point_unit(largest_cost: ArrayLike, window: int) -> Float[Array, ""]:
    """The cost that the integer 1 stands for, chosen so that any window's sum fits in int32."""
    return jnp.maximum(largest_cost, 1e-6) * window**2 / (0.98 * _LARGEST)


def lanes(classes: int) -> int:
    """The number of columns in a table: the classes, rounded up to fill vector registers."""
    return classes + -classes % (4 if classes <= 4 else 8)


def to_fixed_point(table: Float[Array, "B K"], unit: ArrayLike) -> Int32[Array, "B lanes"]:
    """Costs as whole units, with columns of zeros up to `lanes`."""
    padding = lanes(table.shape[1]) - table.shape[1]
    return jnp.pad(jnp.round(table / unit).astype(jnp.int32), [(0, 0), (0, padding)])


def merge(
    codes: Sequence[Integer[Array, "*S"]], tables: Sequence[Array]
) -> tuple[list[Array], list[Array]]:
    """Combines code maps, so that fewer look-ups give the same summed costs.

    Two maps become one whose code numbers each pair of their codes, and whose table holds the sum
    of their rows. Maps are combined as long as that table stays small enough for the cache.
    """
    merged_codes, merged_tables = [codes[0].astype(jnp.uint16)], [tables[0]]
    for code, table in zip(codes[1:], tables[1:], strict=True):
        if len(merged_tables[-1]) * len(table) > backend.forms().table_rows:
            merged_codes.append(code.astype(jnp.uint16))
            merged_tables.append(table)
        else:
            merged_codes[-1] = merged_codes[-1] * len(table) + code.astype(jnp.uint16)
            merged_tables[-1] = (merged_tables[-1][:, None] + table[None]).reshape(
                -1, table.shape[1]
            )
    return merged_codes, merged_tables


def look_up(codes: Sequence[Integer[Array, "*S"]], tables: Sequence[Array]) -> Array:
    """The sum over code maps of each pixel's row of the map's table."""
    return total(
        table.at[code.astype(jnp.int32)].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for code, table in zip(codes, tables, strict=True)
    )


def ranks(sums: Int32[Array, "*S lanes"], allowed: Bool[Array, " K"]) -> Int32[Array, "*S lanes"]:
    """Replaces each sum's low bits by its class index, so that the minimum also names its class.

    Classes that are not allowed, and padding, get the largest int32.
    """
    count = sums.shape[-1]
    tags = jnp.where(jnp.pad(allowed, (0, count - len(allowed))), jnp.arange(count), _LARGEST)
    return sums & ~_class_bits(count) | jnp.broadcast_to(tags.astype(jnp.int32), sums.shape)


def cheapest(sums: Int32[Array, "*S lanes"], allowed: Bool[Array, " K"]) -> Int32[Array, "*S"]:
    """The argmin over the allowed classes.

    The class index replaces each sum's low bits, because min is much faster than argmin.
    """
    return ranks(sums, allowed).min(-1) & _class_bits(sums.shape[-1])


def cheapest_plane(planes: Sequence[Int32[Array, "*S"]]) -> Int32[Array, "*S"]:
    """Like `cheapest`, for sums held in one array for each class. Every class is allowed."""
    bits = _class_bits(lanes(len(planes)))
    return functools.reduce(jnp.minimum, (sums & ~bits | k for k, sums in enumerate(planes))) & bits


def _class_bits(count: int) -> int:
    """A mask of the low bits that are needed to hold an index below `count`."""
    return 2 ** (count - 1).bit_length() - 1
