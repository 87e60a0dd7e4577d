"""The convolutions around a deep network's LSTM layers: down to a coarser grid, and back up.

Each halving leaves the recurrence a quarter of the pixels and half the distance to carry a state.
The way up adds the finer features again, which keeps the boundaries sharp.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


class Convolution(nn.Module):
    """A 3x3 convolution followed by a ReLU."""

    width: int
    stride: int = 1

    @nn.compact
    def __call__(self, features: Float[Array, "B H W C"]) -> Float[Array, "B h w K"]:
        convolve = nn.Conv(self.width, (3, 3), self.stride, padding=1, precision="highest")
        return nn.relu(convolve(features))


class Down(nn.Module):
    """Halves the height and the width, rounding up."""

    width: int

    @nn.compact
    def __call__(self, features: Float[Array, "B H W C"]) -> Float[Array, "B h w K"]:
        features = Convolution(self.width, stride=2)(features)
        return features + Convolution(self.width)(features)


class Up(nn.Module):
    """Doubles the resolution to `size`: a pixel maps linearly to each of its four quarters."""

    width: int

    @nn.compact
    def __call__(
        self, features: Float[np.ndarray | Array, "B h w C"], size: tuple[int, ...]
    ) -> Float[Array, "B H W K"]:
        batch, height, width, _ = features.shape
        quarters = nn.Dense(4 * self.width, precision="highest")(features)
        fine = jnp.swapaxes(quarters.reshape(batch, height, width, 2, 2 * self.width), 2, 3)
        return fine.reshape(batch, 2 * height, 2 * width, self.width)[:, : size[0], : size[1]]
