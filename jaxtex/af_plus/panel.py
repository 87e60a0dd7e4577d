"""A panel of experts: their weights, and their added evidence on the blocks of an image."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxtex import backend
from jaxtex.af_plus import decision
from jaxtex.af_plus.decision import Cells
from jaxtex.af_plus.experts import Expert, joint_needs
from jaxtex.core import tiling
from jaxtex.features.code_maps import SHADES, Bins, shade_names
from jaxtex.features.extraction import ALIGNMENT, ImageFeatures

_LONG = 1024  # An image this long and at most `ALIGNMENT` wide gets blocks of its own shape.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Panel:
    """The experts that a fit kept.

    Attributes:
      experts: each expert, by name.
      weights: what each one's logits are multiplied by before they are added.
      shade_bins: cuts the shades into the codes in which the Potts model measures edges.
    """

    experts: Mapping[str, Expert]
    weights: Mapping[str, Any]
    shade_bins: Bins

    @property
    def needs(self) -> dict[str, int]:
        """The feature groups that the panel takes, each with its border."""
        return joint_needs([{SHADES.name: 0}, *(e.needs for e in self.experts.values())])

    def evidence(
        self, features: ImageFeatures, origin: Any, shape: Any, allowed: Any = True
    ) -> tuple[Array, Cells]:
        """`decision.evidence` for a rectangle of an image, among the allowed classes."""
        found = features.within(self.needs, origin, shape)
        # Each expert is a program of its own, so that dropping one compiles nothing anew.
        terms = [
            (self.weights[name], expert.logits({group: found[group] for group in expert.needs}))
            for name, expert in sorted(self.experts.items())
        ]
        logits = _add(np.float32(0), *terms[0])
        for term in terms[1:]:
            logits = _add(logits, *term)
        return _evidence(logits, found[SHADES.name], self.shade_bins, allowed)


@jax.jit
def _add(before: Array, weight: Array, logits: Array) -> Array:
    return before + weight * logits


@jax.jit
def _evidence(logits: Array, shades: Array, bins: Bins, allowed: Any) -> tuple[Array, Cells]:
    codes = bins.codes(shades, shade_names(len(shades)))
    return decision.evidence(logits, codes, jnp.broadcast_to(allowed, len(logits)))


def block_shape(shape: Sequence[int]) -> tuple[int, int]:
    """The blocks to work on an image in: squares, unless it is a long strip.

    Blocks of one size stay in the cache, and one compilation serves every image.
    """
    side = backend.forms().block
    if min(shape[:2]) > ALIGNMENT or max(shape[:2]) < _LONG:
        return side, side
    return (ALIGNMENT, 8 * side) if shape[0] < shape[1] else (8 * side, ALIGNMENT)


def block_corners(region: Iterable[slice], block: Iterable[int]) -> list[tuple[int, ...]]:
    """The top-left corners of the blocks that cover a rectangle, row by row."""
    spans = zip(region, block, strict=True)
    return list(itertools.product(*(range(s.start, s.stop, side) for s, side in spans)))


def joined(blocks: Sequence[Any], across: int) -> Any:
    """One array from the (F, h, w) planes of blocks, which come in rows of `across`."""
    xp = backend.small_arrays()
    rows = [blocks[first : first + across] for first in range(0, len(blocks), across)]
    return xp.block([[xp.asarray(block) for block in row] for row in rows])


def joined_cells(blocks: Sequence[Cells], across: int) -> Cells:
    """The cells of many blocks. A small grid is padded to a common square, to compile less."""

    def join(*parts: Any) -> Any:
        whole = joined(parts, across)
        sides = whole.shape[1:]
        if max(sides) > min(4 * min(sides), 256):
            return whole
        room = [(0, tiling.bucket(max(sides)) - side) for side in sides]
        return whole.__array_namespace__().pad(whole, [(0, 0), *room])

    return jax.tree.map(join, *blocks)
