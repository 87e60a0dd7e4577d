"""The one place that knows the hardware, and what form of a computation suits it.

A CPU wants pieces that fit in its cache, and runs a loop of small steps at little cost. On a GPU
or a TPU each step is a launch, so they want a few passes over large arrays. Both forms give the
same results, up to rounding, on any device.
"""

import dataclasses
import os
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxtex.errors import InputError

SWITCH = "JAXTEX_KERNEL"
DEFAULT = "0"  # Off, since the fused kernels are untimed. "1" turns them on.


@dataclasses.dataclass(frozen=True)
class Forms:
    """How work is cut up.

    Attributes:
      serial: whether to scan along rows, keep small arrays on the host, and run calls on threads.
      block: the side of the squares that an image is encoded in.
      pixels: how many pixels of a stack of images to work on at once. It is at least one image.
      bins: how many bins of a histogram to count in one pass. It divides 256.
      table_rows: the most rows of a look-up table that stays in a core's cache.
      one_pass: up to this many reads from the cache cost less than another pass over memory.
    """

    serial: bool
    block: int
    pixels: int
    bins: int
    table_rows: int
    one_pass: int


CPU = Forms(serial=True, block=128, pixels=1, bins=1, table_rows=1200, one_pass=33)
ACCELERATOR = Forms(serial=False, block=512, pixels=2**22, bins=32, table_rows=128, one_pass=19)

forced = jax.make_user_context(None)
"""`with forced(ACCELERATOR):` overrides `forms`, to check them or to export for another device."""


def platform() -> str:
    """The kind of JAX's default device: "cpu", "gpu" or "tpu"."""
    device = jax.default_device.value
    return getattr(device, "platform", device) or jax.default_backend()


def forms() -> Forms:
    """The forms for JAX's default device. `jit` traces again when they change."""
    return forced.value or (CPU if platform() == "cpu" else ACCELERATOR)


def unfit_for_kernels() -> str | None:
    """Why Mosaic GPU kernels cannot run on JAX's default device, if they cannot."""
    device = jax.local_devices(backend=platform())[0]
    if getattr(device, "compute_capability", None) != "9.0":
        return f"the device, {device.device_kind}, is not a Hopper GPU"
    if jax.__version_info__ < (0, 11):
        return f"jax {jax.__version__} is older than 0.11"
    return None


def why_no_kernels() -> str | None:
    """Why the fused kernels are not used, if they are not. Read while JAX traces."""
    is_on = os.environ.get(SWITCH, DEFAULT) == "1"
    return unfit_for_kernels() or (None if is_on else f"kernels are off; {SWITCH}=1 turns them on")


def exact_matmul(left: ArrayLike, right: ArrayLike) -> jax.Array:
    """A product in full float32. By default, GPUs and TPUs would round its factors."""
    return jnp.matmul(left, right, precision="highest")


def join_cluster(**options: Any) -> None:
    """`jax.distributed.initialize`, for a `--distributed` flag."""
    try:
        jax.distributed.initialize(**options)
    except ValueError as error:
        raise InputError(f"--distributed needs Slurm, Open MPI or a TPU slice: {error}") from error
