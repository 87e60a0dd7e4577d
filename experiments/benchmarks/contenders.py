"""The methods that the accuracy and speed benchmarks compare."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from experiments.datasets.tasks import Task
from experiments.peers.pixel_classifiers import PEERS, PIXELS_AN_IMAGE
from jaxtex import Model
from jaxtex.af_plus.recipes import expert_names
from jaxtex.errors import InputError

Contender = Mapping[str, Any]
"""The `method`, which is one of ours or a peer, and the settings of its fit.

`without` names a part to take out of the fitted model.
"""

CONTENDERS: dict[str, Contender] = {
    "af-plus": {"method": "af-plus", "backbone": "dinov2"},
    "convnext": {"method": "af-plus", "backbone": "convnext"},
    "none": {"method": "af-plus", "backbone": None},
    **{method: {"method": method} for method in ("lbp", "af", *PEERS)},
}


def named(names: Sequence[str]) -> dict[str, Contender]:
    """The contenders with these names, in their order."""
    if unknown := [name for name in names if name not in CONTENDERS]:
        known = ", ".join(CONTENDERS)
        raise InputError(f"there is no contender {unknown[0]!r}; choose from {known}")
    return {name: CONTENDERS[name] for name in names}


def with_ablations(contenders: Mapping[str, Contender]) -> dict[str, Contender]:
    """Follows each af-plus contender with itself less each expert, and less its smoothing."""
    found = {}
    for name, whole in contenders.items():
        found[name] = whole
        if whole["method"] == "af-plus":
            for part in (*expert_names(whole["backbone"]), "smoothing"):
                found[f"{name} without {part}"] = {**whole, "without": part}
    return found


def without(model: Model, part: str) -> Model:
    """An af-plus model less its "smoothing", or less an expert, whose weight the others share."""
    segmenter: Any = model.segmenter
    if part == "smoothing":
        segmenter = dataclasses.replace(segmenter, smoothing=np.float32(0))
    elif experts := {name: e for name, e in segmenter.panel.experts.items() if name != part}:
        before = segmenter.panel.weights
        gain = sum(before.values()) / sum(before[name] for name in experts)
        weights = {name: before[name] * gain for name in experts}
        panel = dataclasses.replace(segmenter.panel, experts=experts, weights=weights)
        segmenter = dataclasses.replace(segmenter, panel=panel)
    return dataclasses.replace(model, segmenter=segmenter)


_fitted = functools.lru_cache(1)(Task.fit)  # A contender's ablations follow it, and share its fit.


def is_peer(contender: Contender) -> bool:
    return contender["method"] in PEERS


def fit(config: ConfigDict, task: Task, contender: Contender) -> Any:
    """A model with a `segment` method. A peer trains on at most `config.peer_pixels` pixels."""
    if not is_peer(contender):
        settings = {key: value for key, value in contender.items() if key != "without"}
        model = _fitted(task, **settings, seed=config.seed)
        return without(model, contender["without"]) if "without" in contender else model
    each = min(PIXELS_AN_IMAGE, -(-config.peer_pixels // len(task.images)))
    return PEERS[contender["method"]].fit(task.images, task.masks, task.ignore, each, config.seed)
