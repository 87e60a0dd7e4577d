"""Measures the time and memory of one function or command, and formats them for the table."""

import functools
import gc
import shutil

import jax

from experiments.benchmarks.api import jobs
from experiments.benchmarks.api.cases import Case
from experiments.common import timing

Result = dict[str, float]  # Seconds `cold`, `warm` and `peer`, and `bytes`.

PATIENCE = 30  # A call of more seconds than this is not repeated.


def measure_function(job: jobs.Job, peer: jobs.Peer | None, case: Case) -> Result:
    call = job(case)
    jax.clear_caches()
    gc.collect()
    with timing.PeakMemory() as peak:
        cold = timing.once(call)
    result = {"cold": cold, "bytes": peak.added}
    if cold < PATIENCE:
        result["warm"] = timing.within(call, 0.3)
    if peer:
        part = case.within(peer.side)
        theirs, scale = peer.job(part), case.labels.size / part.labels.size
        first = timing.once(theirs)
        result["peer"] = scale * (timing.within(theirs, 0.3) if first < 3 else first)
    return result


def measure_command(name: str, case: Case) -> Result:
    cache = case.folder / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    run = functools.partial(timing.command, [name, *jobs.COMMANDS[name]], cache, case.folder)
    cold, peak = run()
    return {"cold": cold, "bytes": peak} | ({"warm": run()[0]} if cold < 2 * PATIENCE else {})


def _round(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def cell_text(result: Result | None) -> str:
    if result is None:
        return ""
    times = [_round(1e3 * result[key]) if key in result else "-" for key in ("cold", "warm")]
    text = f"{' / '.join(times)} ms, {result['bytes'] / 1e6:,.0f} MB"
    if "peer" in result:
        text += f", {_round(result['peer'] / result.get('warm', result['cold']))}x"
    return text
