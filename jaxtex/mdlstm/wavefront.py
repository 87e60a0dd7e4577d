"""The order in which a sweep visits pixels.

A pixel needs its left and upper neighbours, so the pixels of an anti-diagonal can be done at once.
But the diagonals of a whole image are half empty on average. Here the image is cut into strips of
a few rows that are laid end to end. One short diagonal runs along them, and is nearly always full.
With two rows to a strip, the step that reaches each pixel of a 4x3 image is

    1 2 3
    2 3 4
    5 6 7
    6 7 8

Each row starts with an empty step, which resets its state. The pixels of one step, over the strip's
rows and then the batch, are its *lanes*.
"""

import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Integer

from jaxtex import backend

Direction = Integer[ArrayLike, " 2"]
_Index = np.ndarray | Array | int

DIRECTIONS = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)], np.int32)
"""Direction (dy, dx) sweeps `image[::dy, ::dx]` from its top left."""

# On a CPU: the fixed cost of a step, in lanes, and the most lanes whose gates stay in the cache.
STEP_OVERHEAD = 20
MAX_LANES = 128


@dataclasses.dataclass(frozen=True)
class Wavefront:
    """The schedule of a sweep over a batch of images, in strips of `rows` rows."""

    batch: int
    height: int
    width: int
    rows: int

    @classmethod
    def fastest(cls, batch: int, height: int, width: int, *, whole_strips: bool = False) -> Self:
        """The fastest schedule on this device. With `whole_strips`, `rows` divides the height."""
        if not backend.forms().long_scans:
            return cls(batch, height, width, height)
        heights = range(1, min(height, max(MAX_LANES // batch, 1)) + 1)
        fronts = [
            cls(batch, height, width, n) for n in heights if not (whole_strips and height % n)
        ]
        return min(fronts, key=lambda front: front.steps * (front.padded_lanes + STEP_OVERHEAD))

    @property
    def lanes(self) -> int:
        return self.rows * self.batch

    @property
    def padded_lanes(self) -> int:
        """The lanes rounded up to whole vector registers. A step's time depends on this."""
        return -(-self.lanes // 8) * 8

    @property
    def period(self) -> int:
        """The steps from the start of one strip to the start of the next."""
        return max(self.width + 1, self.rows) if self.rows < self.height else self.steps

    @property
    def delay(self) -> int:
        """The steps from a pixel in a strip's last row to the pixel below it."""
        return self.period - self.rows + 1

    @property
    def steps(self) -> int:
        earlier_strips = (self.height - 1) // self.rows
        return earlier_strips * max(self.width + 1, self.rows) + self.width + self.rows

    def step_at(self, y: _Index, x: _Index) -> _Index:
        """The step that reaches a pixel."""
        return y // self.rows * self.period + y % self.rows + x + 1

    def skew(self, images: Float[Array, "H W B C"], direction: Direction) -> Float[Array, "T C N"]:
        """Reorders pixels by the step and the lane that reach them. Lanes outside hold zero."""
        step, row = jnp.indices((self.steps, self.rows))
        strip, x = jnp.divmod(step - row, self.period)
        y, x = self._mirrored(strip * self.rows + row, x - 1, direction)
        inside = (y >= 0) & (y < self.height) & (x >= 0) & (x < self.width)
        pixels = images.reshape(self.height * self.width, -1)
        pixels = jnp.pad(pixels, [(0, 1), (0, 0)])
        index = jnp.where(inside, y * self.width + x, len(pixels) - 1)
        return _rows(pixels, index).reshape(self.steps, self.lanes, -1).swapaxes(1, 2)

    def unskew(self, steps: Float[Array, "T C N"], direction: Direction) -> Float[Array, "H W B C"]:
        """The inverse of `skew`. As a linear map it is also the transpose, as gradients need."""
        y, x = jnp.indices((self.height, self.width))
        y, x = self._mirrored(y, x, direction)
        index = y % self.rows + self.step_at(y, x) * self.rows
        pixels = _rows(steps.swapaxes(1, 2).reshape(self.steps * self.rows, -1), index)
        return pixels.reshape(self.height, self.width, self.batch, -1)

    def _mirrored(self, y: Array, x: Array, direction: Direction) -> tuple[Array, Array]:
        down, right = jnp.asarray(direction) > 0
        return jnp.where(down, y, self.height - 1 - y), jnp.where(right, x, self.width - 1 - x)


def _rows(table: Array, index: Array) -> Array:
    """`table[index]`, without the index checks."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
