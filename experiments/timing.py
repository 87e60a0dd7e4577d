"""Wall-clock timing of calls that may return before their work is done."""

import statistics
import time
from collections.abc import Callable

import jax


def once(function: Callable[[], object]) -> float:
    """The seconds that one call takes."""
    start = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - start


def warm(function: Callable[[], object], repeats: int = 5) -> float:
    """The median seconds of a call, after one that is not counted."""
    once(function)
    return statistics.median(once(function) for _ in range(repeats))
