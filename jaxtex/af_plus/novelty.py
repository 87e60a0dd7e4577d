"""Novelty: how far a place in an image is from everything that training saw.

A place is a square of 16 pixels, and one feature group describes it. Its novelty is the distance
to the nearest training place, averaged with that of its neighbours. The unit is a distance that
held-out training places seldom pass.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtex.backend import exact_matmul
from jaxtex.features.extraction import ImageFeatures
from jaxtex.ops.fusion import total
from jaxtex.ops.resampling import crop, pool

STRIDE = 16


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Familiar:
    """The training places that novelty is measured from.

    Attributes:
      places: (places, F), their descriptions after `mean` and `matrix`.
      mean: what is subtracted from a description.
      matrix: what it is then multiplied by, so that a distance of 1 is the unit of novelty.
      group: the name of the feature group that describes a place.
    """

    places: Any
    mean: Any
    matrix: Any
    group: str = dataclasses.field(metadata={"static": True})

    def cells(self, features: ImageFeatures, origin: Any, shape: Any) -> Float[Array, "1 h w"]:
        """The novelty of a rectangle's places, with a border of one place."""
        return _novelty(self, describe(features, self.group, origin, shape, border=2))


def sees_context(group: str) -> bool:
    """Whether a group describes a place by its surroundings too, as a transformer's tokens do.

    Any other group is averaged over neighbouring places, and its few features are decorrelated.
    """
    return group.startswith("dinov2")


def describe(features: ImageFeatures, group: str, origin: Any, shape: Any, border: int) -> Any:
    """The (F, h, w) descriptions of a rectangle's places, with a border of places around it."""
    factor, averaged = STRIDE // features.strides[group], not sees_context(group)
    grid = features.within({group: (border + averaged) * factor}, origin, shape)[group]
    return _pooled(grid, factor, averaged)


@jax.jit(static_argnums=(1, 2))
def _pooled(grid: Array, factor: int, averaged: bool) -> Array:
    return _with_neighbours(pool(grid, factor)) if averaged else pool(grid, factor)


def _with_neighbours(cells: Array) -> Array:
    """The mean of each 3x3 square."""
    shape = [side - 2 for side in cells.shape[1:]]
    return total(crop(cells, shape, y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)) / 9


@jax.jit
def _novelty(familiar: Familiar, described: Array) -> Array:
    flat = described.reshape(len(described), -1).T
    seen = exact_matmul(flat - familiar.mean[None], familiar.matrix)
    distances = nearest(seen, jnp.float32(familiar.places), True)
    return _with_neighbours(distances.reshape(1, *described.shape[1:]))


@jax.jit
def nearest(some: Array, others: Array, counted: Any) -> Array:
    """The distance from each of some descriptions to the nearest of the others that counts."""
    squares = (others**2).sum(1)[None] - 2 * exact_matmul(some, others.T)
    return jnp.sqrt((jnp.where(counted, squares, jnp.inf).min(1) + (some**2).sum(1)).clip(0))
