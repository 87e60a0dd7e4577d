"""Runs a job with the fused kernels and without, in one process."""

import contextlib
import os
from collections.abc import Iterator
from unittest import mock

import jax

from jaxtex.backend import SWITCH


@contextlib.contextmanager
def switched(on: bool) -> Iterator[None]:
    """Turns the fused kernels on or off inside the block.

    JAX's caches are cleared first, because the switch is read only while a function is traced.
    """
    jax.clear_caches()
    with mock.patch.dict(os.environ, {SWITCH: str(int(on))}):
        yield
