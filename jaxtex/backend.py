"""The one place that knows devices and threads, and which form of a computation suits them.

A CPU is fastest on pieces that fit in its cache, and runs a loop of small steps at little cost. On
a GPU or a TPU each step launches a kernel, so they are fastest with a few passes over large arrays.
Both forms give the same results, up to rounding, on any device.
"""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxtex.errors import InputError

SWITCH = "JAXTEX_KERNEL"
DEFAULT = "0"  # Off, since the fused kernels are untimed. "1" turns them on.

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
WORKERS = min(_CORES or 1, 8)

T = TypeVar("T")
R = TypeVar("R")


@dataclasses.dataclass(frozen=True)
class Forms:
    """The choices that suit computations to one kind of device.

    Attributes:
      running_sums: whether window sums slide along the rows, in place of adding shifted arrays.
      long_scans: whether a recurrence takes many small steps, in place of few large ones.
      two_pass_fft: whether an inverse FFT is a call for each axis, so that both run along memory.
      threaded: whether independent calls run side by side on threads, in place of in a queue.
      host_arrays: whether small arrays are joined and cut in NumPy, in place of on the device.
      block: the side of the squares that an image is encoded in.
      pixels: how many pixels of a stack of images to work on at once. It is at least one image.
      bins: how many bins of a histogram to count in one pass. It divides 256.
      table_rows: the most rows of a look-up table that stays in a core's cache.
      one_pass: the widest window that is summed along an axis in one pass. A wider one takes two.
    """

    running_sums: bool
    long_scans: bool
    two_pass_fft: bool
    threaded: bool
    host_arrays: bool
    block: int
    pixels: int
    bins: int
    table_rows: int
    one_pass: int


CPU = Forms(
    running_sums=True,
    long_scans=True,
    two_pass_fft=True,
    threaded=True,
    host_arrays=True,
    block=128,
    pixels=1,
    bins=1,
    table_rows=1200,
    one_pass=33,
)
ACCELERATOR = Forms(
    running_sums=False,
    long_scans=False,
    two_pass_fft=False,
    threaded=False,
    host_arrays=False,
    block=512,
    pixels=2**22,
    bins=32,
    table_rows=128,
    one_pass=19,
)

forced = jax.make_user_context(None)
"""`with forced(ACCELERATOR):` overrides `forms`, to check them or to export for another device."""


def platform() -> str:
    """The kind of JAX's default device: "cpu", "gpu" or "tpu"."""
    device = jax.default_device.value
    return getattr(device, "platform", device) or jax.default_backend()


def forms() -> Forms:
    """The `Forms` for JAX's default device. `jit` traces again when they change."""
    return forced.value or (CPU if platform() == "cpu" else ACCELERATOR)


def unfit_for_kernels() -> str | None:
    """The reason why Mosaic GPU kernels cannot run on JAX's default device, or None if they can."""
    device = jax.local_devices(backend=platform())[0]
    if getattr(device, "compute_capability", None) != "9.0":
        return f"the device, {device.device_kind}, is not a Hopper GPU"
    if jax.__version_info__ < (0, 11):
        return f"jax {jax.__version__} is older than 0.11"
    return None


def why_no_kernels() -> str | None:
    """The reason why the fused kernels are not used, or None if they are.

    It is called while JAX traces, so a later change to `SWITCH` does not affect compiled functions.
    """
    is_on = os.environ.get(SWITCH, DEFAULT) == "1"
    return unfit_for_kernels() or (None if is_on else f"kernels are off; {SWITCH}=1 turns them on")


def exact_matmul(left: ArrayLike, right: ArrayLike) -> jax.Array:
    """A matrix product in full float32. By default, GPUs and TPUs would round its factors."""
    return jnp.matmul(left, right, precision="highest")


def join_cluster(**options: Any) -> None:
    """Calls `jax.distributed.initialize`, and raises `InputError` if it finds no cluster."""
    try:
        jax.distributed.initialize(**options)
    except ValueError as error:
        raise InputError(f"--distributed needs Slurm, Open MPI or a TPU slice: {error}") from error


def calls_at_once() -> int:
    """How many calls `in_parallel` runs at once: `WORKERS` on a CPU, and 1 on an accelerator."""
    return WORKERS if forms().threaded else 1


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads, in order. Unlike `Executor.map`, it holds only a few items at a time.

    XLA runs a loop of small steps on one core, and a call releases the GIL, so threads fill the
    other cores.
    """
    pending: collections.deque[Future[R]] = collections.deque()
    device, chosen = jax.default_device.value, forced.value

    def task(item: T) -> R:
        # The default device and any forced forms are local to a thread, so they are set again.
        with jax.default_device(device), forced(chosen):
            return function(item)

    workers = calls_at_once()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def small_arrays() -> Any:
    """The module to join and cut small arrays with: `numpy` on a CPU, else `jax.numpy`."""
    return np if forms().host_arrays else jnp


def finished(arrays: T) -> T:
    """Waits for results on a CPU, where each thread drives a core. An accelerator keeps a queue."""
    return jax.block_until_ready(arrays) if forms().threaded else arrays
