"""The kernels' sizes, and the rule for when they run in place of the scan."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from absl import logging
from jax.typing import DTypeLike

from jaxtex import backend
from jaxtex.mdlstm.cells import GATES, Cell
from jaxtex.mdlstm.wavefront import Wavefront

ROWS = 64  # The rows of a strip, as many as a warpgroup's matrix product has.
UNITS = 16  # The units of a warpgroup, as many as that product sums over at once.
MAX_CHANNELS = 256  # A step's inputs are held in registers.
SHARED_BYTES = (227 - 8) * 1024  # A block's shared memory on Hopper, minus Pallas's own share.


class Choice(NamedTuple):
    """Whether the kernel runs, and why."""

    kernel: bool
    reason: str

    def __str__(self) -> str:
        return f"the {'fused kernel' if self.kernel else 'scan'}: {self.reason}"


class KernelWavefront(Wavefront):
    """The kernels' schedule for one image. It ends at the last pixel."""

    @property
    def period(self) -> int:
        """Leaves a `delay` of at least 2, so that the row above can be fetched a step early."""
        return max(self.width, self.rows) + 1

    @property
    def steps(self) -> int:
        return int(self.step_at(self.height - 1, self.width - 1)) + 1


def padded(count: int) -> int:
    """A number of units or channels, rounded up to whole `UNITS`."""
    return count + -count % UNITS


def choose(cell: Cell, units: int, channels: int, dtype: DTypeLike = jnp.float32) -> Choice:
    """Which sweep a layer gets. Each distinct answer is logged once.

    Args:
      cell: the layer's cell.
      units: its hidden units in each direction.
      channels: its input channels.
      dtype: the type of its inputs.

    Returns:
      Whether the fused kernel runs in place of the scan, and the reason.
    """
    sizes = f"{units} units on {channels} channels"
    if reason := backend.why_no_kernels():
        choice = Choice(False, reason)
    elif cell.kind == "graves":  # Its growing state magnifies rounding until gradients are lost.
        choice = Choice(False, "the graves cell needs float32 products")
    elif dtype != jnp.float32:
        choice = Choice(False, f"the kernel takes float32, not {jnp.dtype(dtype)}")
    elif channels > MAX_CHANNELS or _shared_bytes(padded(units), padded(channels)) > SHARED_BYTES:
        choice = Choice(False, f"{sizes} do not fit the kernel")
    else:
        choice = Choice(True, f"{sizes} fit a Hopper GPU")
    _log(choice)
    return choice


def _shared_bytes(units: int, channels: int) -> int:
    """The shared memory that the larger pass needs: 16-bit weights and operands, and a state."""
    forward = (2 * units + channels) * GATES * units + ROWS * 2 * units
    backward = GATES * units * 2 * units + ROWS * GATES * units
    return 2 * max(forward, backward) + 4 * (ROWS + 1) * units


@functools.cache
def _log(choice: Choice) -> None:
    logging.get_absl_logger().info("The 2D LSTM runs as %s", choice)
