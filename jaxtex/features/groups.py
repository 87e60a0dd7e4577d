"""Feature groups: named functions of the pixels, each with a stride and a reach."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtex.errors import InputError
from jaxtex.features.planes import Planes
from jaxtex.ops.resampling import trim

STRIDES = (1, 2, 4, 8, 16)
MAX_REACH = 256


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class FeatureGroup:
    """Features of your own, which af-plus gives to an expert beside its filters.

    Attributes:
      name: what model files call the group. `load` finds it under this name, among its `features`
        or in the entry points of the group `jaxtex.features`.
      function: a JAX function from (H, W, C) float32 pixels, in the training images' units, to
        (H / stride, W / stride, F) features of any scale.
      stride: the side of the square of pixels that shares one feature vector: 1, 2, 4, 8 or 16.
      reach: how far from its square a feature looks, in pixels. The function gets at least that
        margin, whose features are dropped, so it may treat its borders in any way.

    Raises:
      InputError: if the stride or the reach is out of range.
    """

    name: str
    function: Callable[[Array], Array]
    stride: int = 1
    reach: int = 0

    def __post_init__(self) -> None:
        if self.stride not in STRIDES or not 0 <= self.reach <= MAX_REACH:
            raise InputError(
                f"the features {self.name!r} need a stride among {STRIDES} and a reach of 0 to "
                f"{MAX_REACH}, not {self.stride} and {self.reach}"
            )

    @property
    def margin(self) -> int:
        """The reach, rounded up to whole strides."""
        return self.reach + -self.reach % self.stride

    def compute(self, pixels: Array, planes: Planes) -> Float[Array, "F h w"]:
        """The features inside the margin of (H, W, C) pixels."""
        features = jnp.atleast_3d(self.function(pixels.astype(jnp.float32)))
        expected = tuple(side // self.stride for side in pixels.shape[:2])
        if features.shape[:-1] != expected:
            raise InputError(
                f"the features {self.name!r} have the shape {features.shape} for {pixels.shape} "
                f"pixels, but a stride of {self.stride} means {(*expected, 'F')}"
            )
        return trim(features.astype(jnp.float32).transpose(2, 0, 1), self.margin // self.stride)


@jax.tree_util.register_static
class PlaneGroup(FeatureGroup):
    """A built-in group. Its function takes (P, H, W) planes, and drops the margin itself."""

    def compute(self, pixels: Array, planes: Planes) -> Float[Array, "F h w"]:
        return self.function(planes.apply(pixels))
