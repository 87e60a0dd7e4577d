"""Wall-clock timing of calls that may return before their work is done, and of processes.

Memory is read from Linux's /proc.
"""

import ctypes
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import jax
import jax.monitoring

_STATUS = Path("/proc/self/status")
_COMPILED = "/jax/core/compile/backend_compile_duration"
_COMMAND = "from jaxtex.cli import main; assert main() == 0"


def once(function: Callable[[], object]) -> float:
    """The seconds that one call takes."""
    start = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - start


def warm(function: Callable[[], object], repeats: int = 5) -> float:
    """The median seconds of a call, after one that is not counted."""
    once(function)
    return statistics.median(once(function) for _ in range(repeats))


def median_over(function: Callable[[], object], seconds: float) -> float:
    """The median seconds of as many calls as it takes to fill `seconds`."""
    times = [once(function)]
    while sum(times) < seconds:
        times.append(once(function))
    return statistics.median(times)


class Compilations:
    """After its `with` block, `count` is the number of programs that JAX compiled in it."""

    def __enter__(self) -> Self:
        self.count = 0
        jax.monitoring.register_event_duration_secs_listener(self._listen)
        return self

    def __exit__(self, *_: object) -> None:
        jax.monitoring.unregister_event_duration_listener(self._listen)

    def _listen(self, event: str, duration_secs: float, **_: object) -> None:
        self.count += event == _COMPILED


def _bytes(status: str, field: str) -> int:
    return 1024 * int(status.rsplit(f"{field}:")[-1].split()[0])


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return _bytes(_STATUS.read_text(), "VmHWM")


class PeakMemory:
    """After its `with` block, `added` is the most bytes that the process had gained in it."""

    def __enter__(self) -> Self:
        ctypes.CDLL(None).malloc_trim(0)  # Returns freed memory, whose reuse would not be counted.
        Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
        self._before = _bytes(_STATUS.read_text(), "VmRSS")
        return self

    def __exit__(self, *_: object) -> None:
        self.added = max(peak_bytes() - self._before, 0)


def command(
    arguments: Sequence[str], cache: Path, folder: Path | None = None, code: str = _COMMAND
) -> tuple[float, int]:
    """The seconds and peak bytes of a new process that runs `jaxtex`, or other `code`."""
    line = [sys.executable, "-c", f"{code}; print(open('{_STATUS}').read())", *arguments]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    start = time.perf_counter()
    output = subprocess.check_output(line, env=environment, cwd=folder, text=True)
    return time.perf_counter() - start, _bytes(output, "VmHWM")
