"""Steers what XLA fuses into one loop, which decides the speed of stencils."""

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
    """A sum written out term by term. It fuses into one pass, which a reduction does not."""
    return functools.reduce(jnp.add, terms)


def materialised(arrays: T) -> T:
    """The same arrays, computed once and kept in memory, however often they are read.

    The CPU compiler of jax 0.10 drops an optimisation barrier before it fuses, but it does not
    fuse across a branch whose condition was behind one.
    """
    if backend.platform() != "cpu":
        return lax.optimization_barrier(arrays)
    always = lax.optimization_barrier(jnp.bool_(True))
    return lax.cond(always, lambda: arrays, lambda: jax.tree.map(jnp.zeros_like, arrays))
