"""Grey values and the ranges of pixel types."""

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

    >>> grey(np.full((1, 2, 3), 23, np.uint8)).tolist()
    [[23.0, 23.0]]
    """
    pixels = jnp.atleast_3d(jnp.asarray(image, jnp.float32))
    channels = jnp.unstack(pixels, axis=-1)
    if len(channels) != 3:
        return total(channels) / len(channels)
    red, green, blue = channels
    return green + 0.299 * (red - green) + 0.114 * (blue - green)  # Exact where they are equal.
