"""Grey values and the ranges of pixel types."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from jaxtex.ops.fusion import total


def full_range(dtype: DTypeLike) -> float:
    """The value of white in a type: its maximum for integers, and 1 for the rest."""
    return float(np.iinfo(np.dtype(dtype).name).max) if np.issubdtype(dtype, np.integer) else 1.0


@jax.jit
def grey(image: ArrayLike) -> Float[Array, "H W"]:
    """0.299 R + 0.587 G + 0.114 B, unrounded, or the mean of any other number of channels.

    Args:
      image: (H, W) or (H, W, C), of any numeric type.

    Returns:
      (H, W) float32 in the image's units.

    >>> grey(np.full((1, 2, 3), 23, np.uint8)).tolist()
    [[23.0, 23.0]]
    """
    pixels = jnp.atleast_3d(jnp.asarray(image, jnp.float32))
    if pixels.shape[2] == 3:
        return luma(pixels)
    return total(jnp.unstack(pixels, axis=-1)) / pixels.shape[2]


def luma(rgb: Any) -> Any:
    """The grey of (..., 3) NumPy or JAX floats. It is exact where the channels are equal."""
    red, green, blue = (rgb[..., channel] for channel in range(3))
    return green + 0.299 * (red - green) + 0.114 * (blue - green)
