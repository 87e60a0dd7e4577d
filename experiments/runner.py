"""What every experiment shares: its flags, the record of a run, resuming and tables."""

import importlib.metadata
import json
import os
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
from absl import app, flags, logging
from ml_collections import ConfigDict, config_flags

from jaxtex.data.atomic import write_text
from jaxtex.errors import InputError

_LIBRARIES = ("jaxtex", "jax", "jaxlib", "flax", "optax", "numpy")


def run(main: Callable[[ConfigDict, Path], None]) -> None:
    """Parses --config and --workdir, records the run, and calls `main(config, workdir)`."""
    config = config_flags.DEFINE_config_file("config", None, "The run's config file.")
    workdir = flags.DEFINE_string("workdir", None, "Where results go. A run resumes from there.")
    flags.mark_flags_as_required(["config", "workdir"])

    def launch(extra: Sequence[str]) -> None:
        if extra[1:]:
            raise app.UsageError(f"unexpected arguments: {extra[1:]}")
        folder = Path(str(workdir.value))
        try:
            record(config.value, folder)
            main(config.value, folder)
        except InputError as error:
            raise SystemExit(f"error: {error}") from error

    jax.config.config_with_absl()
    app.run(launch)


def record(config: ConfigDict, workdir: Path) -> None:
    """Writes run.json, and refuses to mix the results of two configs in one folder."""
    settings = json.loads(config.to_json_best_effort())
    path = workdir / "run.json"
    has_results = any(entry != path for entry in workdir.glob("[!.]*"))
    if path.exists() and has_results and json.loads(path.read_text())["config"] != settings:
        raise InputError(f"{workdir} holds a run with another config; choose a new --workdir")
    device = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    logging.info("Running on %s", device)
    facts = {
        "config": settings,
        "device": device,
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "versions": {name: importlib.metadata.version(name) for name in _LIBRARIES},
    }
    write_text(path, json.dumps(facts, indent=2))


def step(path: Path, compute: Callable[[], Any]) -> Any:
    """A JSON result, computed only if an earlier run has not left it at `path`."""
    if not path.exists():
        write_text(path, json.dumps(compute()))
    return json.loads(path.read_text(encoding="utf-8"))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes and prints a Markdown table, whose cells stay plain text."""

    def line(cells: Iterable[object]) -> str:
        plain = (re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(str(c).split())) for c in cells)
        return f"| {' | '.join(plain)} |\n"

    text = line(header) + line(["---"] * len(header)) + "".join(map(line, rows))
    write_text(path, text)
    print(text)
