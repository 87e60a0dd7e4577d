"""The experts. Each sees a few feature groups, and gives a logit for each class at each pixel.

Logits are (K, H, W), so that vector registers run along rows whatever the class count.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtex.backend import exact_matmul
from jaxtex.features.code_maps import CODE_MAPS, Bins, map_names
from jaxtex.ops import tables
from jaxtex.ops.fusion import materialised
from jaxtex.ops.resampling import enlarge
from jaxtex.ops.windows import pick, window_sums

MAX_WINDOW = 65

_MAPS_PER_PASS = 16


def _static() -> Any:
    return dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Perceptron:
    """A network with two hidden layers, which sees the features at one pixel.

    Attributes:
      inputs: the first layer's (hidden, F) matrix for each feature group.
      bias: the first layer's bias.
      hidden: the matrix and the bias of the second layer.
      output: the matrix and the bias that give the logits.
      strides: the name and the stride of each group.
    """

    inputs: dict[str, Any]
    bias: Any
    hidden: tuple[Any, Any]
    output: tuple[Any, Any]
    strides: tuple[tuple[str, int], ...] = _static()

    @property
    def needs(self) -> dict[str, int]:
        """The border of each group that it takes. A coarse group's is for interpolating."""
        return {name: int(stride > 1) for name, stride in self.strides}

    @jax.jit
    def logits(self, features: Mapping[str, Array]) -> Float[Array, "K H W"]:
        """The logits of a rectangle, from its features with the borders of `needs`."""
        # The first layer is linear, so it runs on each group's own grid, before enlarging.
        coarse_first = sorted(self.strides, key=lambda group: -group[1])
        sums, reached = None, coarse_first[0][1]
        for name, stride in coarse_first:
            if sums is not None and stride < reached:
                sums = enlarge(sums, reached // stride, border=int(stride > 1))
            term = _mix(self.inputs[name], features[name])
            sums, reached = term if sums is None else sums + term, stride
        values = jax.nn.relu(sums + self.bias[:, None, None])
        values = jax.nn.relu(_mix(self.hidden[0], values) + self.hidden[1][:, None, None])
        return _mix(self.output[0], values) + self.output[1][:, None, None]


def _mix(matrix: Array, planes: Array) -> Array:
    """A matrix applied at each pixel."""
    mixed = exact_matmul(matrix, planes.reshape(len(planes), -1))
    return mixed.reshape(-1, *planes.shape[1:])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class CodeTables:
    """Accumulative Filtering on the code maps: a cost for each code, averaged over a window.

    Attributes:
      bins: cuts the measures into codes.
      tables: (N, bins, K), the cost of each class for each code of each map.
      window: the side of the window.
      planes: how many brightness and colour planes the maps are made from.
    """

    bins: Bins
    tables: Any
    window: int = _static()
    planes: int = _static()

    @property
    def needs(self) -> dict[str, int]:
        """The border that the window takes."""
        return {CODE_MAPS.name: self.window // 2}

    def codes(self, features: Mapping[str, Any]) -> Array:
        """The (N, H, W) codes of a rectangle and its border."""
        return self.bins.codes(features[CODE_MAPS.name], map_names(self.planes))

    @jax.jit
    def logits(self, features: Mapping[str, Array]) -> Float[Array, "K H W"]:
        """The logits of a rectangle, from its features with the borders of `needs`."""
        codes = materialised(self.codes(features))
        unit = tables.fixed_point_unit(jnp.abs(self.tables).max((1, 2)).sum(), self.window)
        fixed = jax.vmap(tables.to_fixed_point, (0, None))(self.tables, unit)
        costs, border = _summed_costs(codes, fixed), self.window // 2
        height, width = (side - 2 * border for side in costs.shape[:2])
        row = functools.partial(pick, costs)
        sums = window_sums(row, len(costs), self.window, first=border, rows=height)
        sums = sums[:, border : border + width, : self.tables.shape[-1]]
        return sums.transpose(2, 0, 1) * (-unit / self.window**2)


def _summed_costs(codes: Array, fixed: Array) -> Array:
    """The look-up, a few maps at a time: a CPU's cache cannot stream all of them at once."""
    costs = jnp.int32(0)
    for first in range(0, len(codes), _MAPS_PER_PASS):
        maps, parts = (list(array[first : first + _MAPS_PER_PASS]) for array in (codes, fixed))
        if fixed.shape[-1] <= 8:
            maps, parts = tables.merge(maps, parts)
        costs = materialised(costs + tables.look_up(maps, materialised(parts)))
    return costs


Expert = Perceptron | CodeTables


def joint_needs(needs: Sequence[Mapping[str, int]]) -> dict[str, int]:
    """The feature groups that any of several users needs, each with the widest border."""
    return {name: max(n.get(name, 0) for n in needs) for some in needs for name in some}
