"""Controls which operations XLA fuses into one loop, which decides the speed of window sums."""

import functools
from collections.abc import Iterable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxtex import backend

T = TypeVar("T")


def total(terms: Iterable[Array]) -> Array:
    """Adds arrays one by one. XLA fuses that into one pass, unlike `sum` over a stacked axis."""
    return functools.reduce(jnp.add, terms)


def materialised(arrays: T) -> T:
    """The same arrays, computed once and kept in memory, however often they are read.

    An optimisation barrier does this on accelerators. The CPU compiler of jax 0.10 removes barriers
    before it fuses, so there the arrays pass through a branch that is always taken. Its condition
    lies behind a barrier, so the compiler keeps the branch, and does not fuse across it.
    """
    if backend.platform() != "cpu":
        return lax.optimization_barrier(arrays)
    always = lax.optimization_barrier(jnp.bool_(True))
    return lax.cond(always, lambda: arrays, lambda: jax.tree.map(jnp.zeros_like, arrays))
