"""Keeps XLA from fusing a computation into the ones that read its result."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax

T = TypeVar("T")


def stored(arrays: T) -> T:
    """The same arrays, computed once and kept in memory, however often they are read.

    The CPU compiler of jax 0.10 drops an optimisation barrier before it fuses, but it does not
    fuse across a branch whose condition was behind one.
    """
    if jax.default_backend() != "cpu":
        return lax.optimization_barrier(arrays)
    always = lax.optimization_barrier(jnp.bool_(True))
    return lax.cond(always, lambda: arrays, lambda: jax.tree.map(jnp.zeros_like, arrays))
