"""The methods that the accuracy and speed benchmarks compare."""

from typing import Any

from experiments.datasets.tasks import Task
from experiments.peers.forest import Forest

CONTENDERS: dict[str, dict[str, Any]] = {
    "lbp": {"method": "lbp"},
    "af": {"method": "af"},
    "+ more maps": {"method": "af-plus", "learn": False, "window": 31, "smoothing": 0},
    "+ learned tables": {"method": "af-plus", "window": 31, "smoothing": 0},
    "af-plus": {"method": "af-plus"},
}


def fit(task: Task, contender: str, seed: int) -> Any:
    """A model with a `segment` method."""
    if contender == "forest":
        return Forest.fit(task.images, task.masks, task.ignore, task.forest_pixels, seed)
    return task.fit(**CONTENDERS[contender], seed=seed)
