"""Measures the time and memory of one function or command, and formats them for the table."""

import functools
import gc
import shutil

import jax

from experiments.benchmarks.api import jobs
from experiments.benchmarks.api.cases import Case
from experiments.common import timing

Result = dict[str, float]  # Seconds `cold`, `warm` and `peer`, and `bytes`.

SLOW_SECONDS = 30  # A call that takes more seconds than this is not repeated.


def measure_function(job: jobs.Job, peer: jobs.Peer | None, case: Case) -> Result:
    """Times a job's first call and later ones, and its peer, and measures the memory it adds."""
    call = job(case)
    jax.clear_caches()
    gc.collect()
    with timing.PeakMemory() as peak:
        cold = timing.once(call)
    result = {"cold": cold, "bytes": peak.added}
    if cold < SLOW_SECONDS:
        result["warm"] = timing.median_over(call, 0.3)
    if peer:
        part = case.capped(peer.side)
        theirs, scale = peer.job(part), case.labels.size / part.labels.size
        first = timing.once(theirs)
        result["peer"] = scale * (timing.median_over(theirs, 0.3) if first < 3 else first)
    return result


def measure_command(arguments: list[str], case: Case) -> Result:
    """Times a command with an empty compilation cache, and then with a filled one."""
    cache = case.folder / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    run = functools.partial(timing.command, arguments, cache, case.folder)
    cold, peak = run()
    return {"cold": cold, "bytes": peak} | ({"warm": run()[0]} if cold < 2 * SLOW_SECONDS else {})


def _two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def cell_text(result: Result | None) -> str:
    """A cell of the table: cold / warm time, memory, and how many times slower the peer is."""
    if result is None:
        return ""
    times = [_two_digits(1e3 * result[key]) if key in result else "-" for key in ("cold", "warm")]
    text = f"{' / '.join(times)} ms, {result['bytes'] / 1e6:,.0f} MB"
    if "peer" in result:
        text += f", {_two_digits(result['peer'] / result.get('warm', result['cold']))}x"
    return text
