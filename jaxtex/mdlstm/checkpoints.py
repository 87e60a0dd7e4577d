"""Training checkpoints, which orbax writes atomically from any number of hosts."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp
from absl import logging

from jaxtex.errors import InputError


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Keeps orbax's dozens of lines for each save out of the run's log."""
    logger = logging.get_absl_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        yield
    finally:
        logger.setLevel(level)


class Checkpoints:
    """Keeps the latest state and the curves of one training run.

    `run` is a text that describes the run's settings. A checkpoint with another text is refused.
    """

    @_quietly()
    def __init__(self, folder: str | os.PathLike, run: str) -> None:
        options = ocp.CheckpointManagerOptions(max_to_keep=1, enable_async_checkpointing=False)
        self._manager = ocp.CheckpointManager(Path(folder).resolve(), options=options)
        self._run = run

    @_quietly()
    def save(self, step: int, state: Any, curves: list) -> None:
        notes = ocp.args.JsonSave({"run": self._run, "curves": curves})
        arguments = ocp.args.Composite(state=ocp.args.StandardSave(state), notes=notes)
        self._manager.save(step, args=arguments)

    @_quietly()
    def restore(self, initial: Any) -> tuple[Any, list]:
        """The state and the curves that were saved last, or else `initial` and no curves."""
        step = self._manager.latest_step()
        if step is None:
            return initial, []
        notes = self._restore(step, ocp.args.JsonRestore(), "notes")
        if notes["run"] != self._run:
            raise InputError(f"{self._manager.directory} holds a run with other settings")
        return self._restore(step, ocp.args.StandardRestore(initial), "state"), notes["curves"]

    def _restore(self, step: int, how: Any, item: str) -> Any:
        return self._manager.restore(step, args=ocp.args.Composite(**{item: how}))[item]
