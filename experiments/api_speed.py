"""Times every public function and command, cold and warm, beside its peer, with its memory."""

import functools
import gc
import re
import shutil
from pathlib import Path

import jax
from ml_collections import ConfigDict

from experiments import report, runner, timing
from experiments.api import jobs
from experiments.api.cases import Case
from jaxtex.model.registry import METHODS
from jaxtex.progress import bars

Result = dict[str, float]  # Seconds `cold`, `warm` and `peer`, and `bytes`.

PATIENCE = 30  # A call of more seconds than this is not repeated.


def _function(job: jobs.Job, peer: jobs.Peer | None, case: Case) -> Result:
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


def _command(name: str, case: Case) -> Result:
    cache = case.folder / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    run = functools.partial(timing.command, [name, *jobs.COMMANDS[name]], cache, case.folder)
    cold, peak = run()
    return {"cold": cold, "bytes": peak} | ({"warm": run()[0]} if cold < 2 * PATIENCE else {})


def _round(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _cell(result: Result | None) -> str:
    if result is None:
        return ""
    times = [_round(1e3 * result[key]) if key in result else "-" for key in ("cold", "warm")]
    text = f"{' / '.join(times)} ms, {result['bytes'] / 1e6:,.0f} MB"
    if "peer" in result:
        text += f", {_round(result['peer'] / result.get('warm', result['cold']))}x"
    return text


def main(config: ConfigDict, workdir: Path) -> None:
    cases = [Case(h, w, classes, workdir.absolute() / "files") for h, w, classes in config.cases]
    functions = dict(jobs.FUNCTIONS)
    for method in METHODS:
        functions |= jobs.model_jobs(method, config.settings.get(method, {}))
    measures = {name: functools.partial(_function, *job) for name, job in functions.items()}
    measures |= {f"jaxtex {name}": functools.partial(_command, name) for name in jobs.COMMANDS}
    measures = {name: how for name, how in measures.items() if re.search(config.jobs, name)}
    results: dict[str, dict[Case, Result]] = {name: {} for name in measures}
    for case in cases:
        for name in bars(list(measures), str(case)):
            if case == cases[0] or name not in config.sizeless:
                path = workdir / "results" / f"{case} {name}.json"
                results[name][case] = runner.step(path, functools.partial(measures[name], case))
    peers = {name: peer.name for name, (_, peer) in functions.items() if peer}
    header = ["job", "peer", *(f"{c.width}x{c.height}, {c.classes} classes" for c in cases)]
    rows = [
        [name, peers.get(name, ""), *(_cell(row.get(case)) for case in cases)]
        for name, row in results.items()
    ]
    report.write_table(workdir / "speed.md", header, rows)


if __name__ == "__main__":
    runner.run(main)
