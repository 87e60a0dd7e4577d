"""What every experiment shares: its flags, the record of a run, and resuming.

Under --distributed every process runs the whole experiment in one shared work folder, and only
process 0 writes there. The benchmarks are for one process.
"""

import importlib.metadata
import json
import os
import platform
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import app, flags, logging
from ml_collections import ConfigDict, config_flags

from jaxtex import backend
from jaxtex.errors import InputError
from jaxtex.io.atomic import replacing, write_text

_LIBRARIES = ("jaxtex", "jax", "jaxlib", "flax", "optax", "numpy")


def run(main: Callable[[ConfigDict, Path], None], picks: Collection[str] = ()) -> None:
    """Parses the flags, calls `record` with `picks`, and then calls `main(config, workdir)`."""
    config = config_flags.DEFINE_config_file("config", None, "The run's config file.")
    workdir = flags.DEFINE_string("workdir", None, "Where results go. A run resumes from there.")
    hosts = flags.DEFINE_bool("distributed", False, "Joins the other hosts of a cluster's job.")
    flags.mark_flags_as_required(["config", "workdir"])

    def launch(extra: Sequence[str]) -> None:
        if extra[1:]:
            raise app.UsageError(f"unexpected arguments: {extra[1:]}")
        folder = Path(str(workdir.value))
        try:
            if hosts.value:
                backend.join_cluster()
            record(config.value, folder, picks)
            main(config.value, folder)
        except InputError as error:
            raise SystemExit(f"error: {error}") from error

    jax.config.config_with_absl()
    app.run(launch)


def is_writer() -> bool:
    """Whether this is the one process that writes files."""
    return jax.process_index() == 0


def run_record(config: ConfigDict) -> dict[str, Any]:
    """All that is needed to repeat a run: the config with its seeds, the hardware and versions."""
    return {
        "config": json.loads(config.to_json_best_effort()),
        "device": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "versions": {name: importlib.metadata.version(name) for name in _LIBRARIES},
    }


def record(config: ConfigDict, workdir: Path, picks: Collection[str] = ()) -> None:
    """Writes run.json, and refuses to mix the results of two configs in one folder.

    `picks` are the keys that only choose which steps run, and change no step's result. Runs that
    differ only in them may share a folder.
    """

    def settings(run: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in run["config"].items() if key not in picks}

    path, now = workdir / "run.json", run_record(config)
    has_results = any(entry != path for entry in workdir.glob("[!.]*"))
    if path.exists() and has_results and settings(json.loads(path.read_text())) != settings(now):
        raise InputError(f"{workdir} holds a run with another config; choose a new --workdir")
    logging.info("Running on %s", now["device"])
    if is_writer():
        write_text(path, json.dumps(now, indent=2))


def step(path: Path, compute: Callable[[], Any]) -> Any:
    """A JSON result, computed only if an earlier run has not left it at `path`."""
    if path.exists():
        return json.loads(path.read_text(encoding="utf-8"))
    text = json.dumps(compute())
    if is_writer():
        write_text(path, text)
    return json.loads(text)


def array_step(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """As `step`, for an array in an .npz file."""
    if path.exists():
        with np.load(path) as saved:
            return saved["result"]
    result = compute()
    if is_writer():
        with replacing(path) as temporary:
            np.savez_compressed(temporary, result=result)
    return result
