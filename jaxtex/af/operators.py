"""Operators: a band filter, or none, followed by a descriptor that gives each pixel a code."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Integer, UInt8

from jaxtex.core import plugins
from jaxtex.core.tiling import bucket
from jaxtex.errors import InputError
from jaxtex.ops import filters, lbp
from jaxtex.ops.intensity import grey

_PADDED_PIXELS = 2**22  # For a larger image, compiling its own size is faster than padding.
_TYPES = {"lowpass": float, "highpass": float, "points": int, "radius": float}


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class CodeMap:
    """A descriptor of the user's own, to use in place of LBP.

    Attributes:
      name: what model files call it. `load` finds the function under this name, among its
        `code_maps` or in the entry points of the group `jaxtex.code_maps`.
      function: a JAX function from a grey (H, W) image to codes; they are clipped to the bins.
      bins: the number of codes, from 2 to 256.

    Raises:
      InputError: if `bins` is out of range.
    """

    name: str
    function: Callable[[Float[Array, "H W"]], Integer[Array, "H W"]]
    bins: int

    def __post_init__(self) -> None:
        if not 2 <= self.bins <= 256:
            raise InputError(f"code map {self.name!r} must have 2 to 256 bins, not {self.bins}")


Plan = tuple[filters.Band | None, lbp.Circle | CodeMap | None]
"""An operator as a pytree. Operators that differ only in their numbers share a compilation."""


@dataclasses.dataclass(frozen=True)
class Operator:
    """How one code map is made from a grey image. `Operator()` is LBP on the unfiltered 3x3 grid.

    Attributes:
      lowpass: keep only the frequencies up to this one, in cycles per pixel.
      highpass: drop the frequencies up to this one.
      points: sample this many points on a circle in place of the grid (8 if only `radius` is set).
      radius: the circle's radius (1 if only `points` is set).
      code_map: a descriptor to use in place of LBP.

    Raises:
      InputError: if a number is negative or out of range, or a circle comes with a code map.

    >>> str(Operator(lowpass=0.25, points=24, radius=3.0))
    'lowpass 0.25, LBP(24, 3)'
    """

    lowpass: float | None = None
    highpass: float | None = None
    points: int | None = None
    radius: float | None = None
    code_map: CodeMap | None = None

    def __post_init__(self) -> None:
        for name, kind in _TYPES.items():
            value = getattr(self, name)
            if value is not None:
                if not 0 <= value < math.inf or (kind is int and value % 1):
                    raise InputError(f"an operator cannot have {name}={value}")
                object.__setattr__(self, name, kind(value))
        if self.points is not None or self.radius is not None:
            if self.code_map:
                raise InputError("an operator takes a code map or a circle, not both")
            object.__setattr__(self, "points", 8 if self.points is None else self.points)
            object.__setattr__(self, "radius", 1.0 if self.radius is None else self.radius)
            lbp.circle(self.points, self.radius)

    @property
    def bins(self) -> int:
        """The number of codes."""
        return self.code_map.bins if self.code_map else (self.points or 8) + 2

    @property
    def sizes(self) -> dict[str, float]:
        """The filter sizes that are set."""
        sizes = {"lowpass": self.lowpass, "highpass": self.highpass}
        return {name: size for name, size in sizes.items() if size is not None}

    def __str__(self) -> str:
        words = [f"{name} {size:.4g}" for name, size in self.sizes.items()]
        if self.code_map:
            words.append(self.code_map.name)
        elif self.points:
            words.append(f"LBP({self.points}, {self.radius:g})")
        return ", ".join(words) or "LBP(3x3)"

    def plan(self, shape: tuple[int, ...]) -> Plan:
        """The band and the descriptor that `apply` takes, for images of one shape.

        The band is None if it would keep every frequency, and the descriptor is None for the grid.
        """
        band = filters.Band(**self.sizes)
        descriptor = lbp.circle(self.points, self.radius) if self.points else self.code_map
        return None if band.is_bypassed(shape) else jax.tree.map(np.float32, band), descriptor

    def to_json(self) -> dict[str, Any]:
        """The fields that are set, with a code map's name and bins in place of its function."""
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if self.code_map:
            fields["code_map"] = {"name": self.code_map.name, "bins": self.code_map.bins}
        return fields

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`. The function of a code map is found by its name."""
        if own := fields.get("code_map"):
            found = plugins.find("code_maps", own["name"])
            function = found.function if isinstance(found, CodeMap) else found
            fields = {**fields, "code_map": CodeMap(own["name"], function, own["bins"])}
        return cls(**fields)


def bank(kinds: str = "LHPR", code_map: CodeMap | None = None) -> tuple[Operator, ...]:
    """The paper's candidates: 182 lowpass (L), 100 highpass (H) and 81 circles (PR).

    Args:
      kinds: "L", "H", "LH", "PR" or "LHPR".
      code_map: the descriptor of the filtered candidates, in place of the 3x3 grid.

    Returns:
      The operators. Filter sizes are multiples of 1/256, and circles have 8 to 40 points at radii
        from 1 to 5.

    Raises:
      InputError: if `kinds` is none of those.

    >>> len(bank("LHPR"))
    363
    """
    if kinds not in ("L", "H", "LH", "PR", "LHPR"):
        raise InputError(f"the banks are L, H, LH, PR and LHPR, not {kinds!r}")
    families = {
        "L": [Operator(lowpass=k / 256, code_map=code_map) for k in range(1, 183)],
        "H": [Operator(highpass=k / 256, code_map=code_map) for k in range(1, 101)],
        "PR": [Operator(points=p, radius=r / 2) for p in range(8, 41, 4) for r in range(2, 11)],
    }
    return tuple(op for kind, family in families.items() if kind in kinds for op in family)


def apply(plan: Plan, plane: Array, spectrum: filters.Spectrum | None) -> UInt8[Array, "H W"]:
    """One operator's codes, given a grey image and, if the operator filters, its spectrum."""
    band, descriptor = plan
    if band is not None:
        assert spectrum is not None
        plane = filters.synthesise(spectrum, band, plane.shape)
    if isinstance(descriptor, CodeMap):
        codes = descriptor.function(plane.astype(jnp.float32))
        return jnp.clip(codes.astype(jnp.int32), 0, descriptor.bins - 1).astype(jnp.uint8)
    return lbp.grid_codes(plane) if descriptor is None else lbp.circle_codes(plane, descriptor)


def padded_to_bucket(image: np.ndarray, operators: Sequence[Operator]) -> np.ndarray:
    """Pads an (H, W, C) image to a `bucket` size, so that few sizes are compiled.

    The image is left as it is if padding could change its codes, as with a filter or a code map.
    """
    padding_changes_codes = any(operator.sizes or operator.code_map for operator in operators)
    if padding_changes_codes or image.shape[0] * image.shape[1] > _PADDED_PIXELS:
        return image
    reach = math.ceil(max(operator.radius or 1 for operator in operators))
    padding = [(0, 0 if bucket(n) == n else bucket(n + reach) - n) for n in image.shape[:2]]
    return np.pad(image, [*padding, (0, 0)], "reflect")


def encode(image: ArrayLike, operators: Sequence[Operator]) -> UInt8[Array, "N H W"]:
    """The code map of each operator, for an (H, W) or (H, W, C) image.

    Args:
      image: of any numeric type. Colour is made grey.
      operators: N operators. They must not be traced.

    Returns:
      (N, H, W) uint8. Map n has codes from 0 to `operators[n].bins - 1`.
    """
    return _encode(image, tuple(operators))


@functools.partial(jax.jit, static_argnums=1)
def _encode(image: Array, operators: tuple[Operator, ...]) -> UInt8[Array, "N H W"]:
    plane = grey(image)
    spectrum = filters.spectrum(plane)
    by_kind: dict[Any, dict[int, Plan]] = {}
    for index, operator in enumerate(operators):
        plan = operator.plan(plane.shape)
        kind = jax.tree.structure(plan), *map(np.shape, jax.tree.leaves(plan))
        by_kind.setdefault(kind, {})[index] = plan

    def write(codes: Array, job: tuple[Array, Plan]) -> tuple[Array, None]:
        index, plan = job
        return lax.dynamic_update_index_in_dim(codes, apply(plan, plane, spectrum), index, 0), None

    # Looping keeps one filtered image in memory at a time, and compiles each kind of operator once.
    codes = jnp.zeros((len(operators), *plane.shape), jnp.uint8)
    for plans in by_kind.values():
        codes = lax.scan(write, codes, jax.tree.map(lambda *x: np.stack(x), *plans.items()))[0]
    return codes
