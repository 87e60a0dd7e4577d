"""Look-up tables of class costs, in the fixed point that `window_sums` needs."""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int32, Integer

from jaxtex import backend
from jaxtex.ops.fusion import total

_LARGEST = 2**31 - 1


def fixed_point_unit(largest_cost: ArrayLike, window: int) -> Float[Array, ""]:
    """The cost of one integer step, if a window full of the largest cost is to fit in int32."""
    return jnp.maximum(largest_cost, 1e-6) * window**2 / (0.98 * _LARGEST)


def lanes(classes: int) -> int:
    """The columns of a table: the classes, rounded up to whole vector registers."""
    return classes + -classes % (4 if classes <= 4 else 8)


def to_fixed_point(table: Float[Array, "B K"], unit: ArrayLike) -> Int32[Array, "B lanes"]:
    """Costs as whole units, with columns of zeros up to `lanes`."""
    padding = lanes(table.shape[1]) - table.shape[1]
    return jnp.pad(jnp.round(table / unit).astype(jnp.int32), [(0, 0), (0, padding)])


def merge(
    codes: Sequence[Integer[Array, "*S"]], tables: Sequence[Array]
) -> tuple[list[Array], list[Array]]:
    """Fewer code maps with the same summed costs: small tables become their outer sum."""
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
    """Sums whose lowest bits are replaced by the class. Others than the allowed rank last."""
    count = sums.shape[-1]
    tags = jnp.where(jnp.pad(allowed, (0, count - len(allowed))), jnp.arange(count), _LARGEST)
    return sums & ~_class_bits(count) | jnp.broadcast_to(tags.astype(jnp.int32), sums.shape)


def cheapest(sums: Int32[Array, "*S lanes"], allowed: Bool[Array, " K"]) -> Int32[Array, "*S"]:
    """The argmin over the allowed classes.

    The class index replaces each sum's low bits, because min is much faster than argmin.
    """
    return ranks(sums, allowed).min(-1) & _class_bits(sums.shape[-1])


def cheapest_plane(planes: Sequence[Int32[Array, "*S"]]) -> Int32[Array, "*S"]:
    """`cheapest` for sums that are an array for each class, with every class allowed."""
    bits = _class_bits(lanes(len(planes)))
    return functools.reduce(jnp.minimum, (sums & ~bits | k for k, sums in enumerate(planes))) & bits


def _class_bits(count: int) -> int:
    return 2 ** (count - 1).bit_length() - 1
