"""Runs a job with the fused kernels and without, in one process."""

import contextlib
import os
from collections.abc import Iterator
from unittest import mock

import jax

from jaxtex.backend import SWITCH


@contextlib.contextmanager
def switched(on: bool) -> Iterator[None]:
    """Turns them on or off. The switch is read while tracing, so all traces are dropped."""
    jax.clear_caches()
    with mock.patch.dict(os.environ, {SWITCH: str(int(on))}):
        yield
