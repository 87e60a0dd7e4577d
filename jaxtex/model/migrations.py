"""Brings the contents of model files from earlier formats to today's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Contents = tuple[dict[str, Any], dict[str, np.ndarray]]
"""A model file's metadata and arrays."""


def upgraded(metadata: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Contents:
    """The contents of a file of any released format, as today's format has them."""
    if metadata["version"] == 1 and metadata["method"] == "af-plus":
        state, arrays = _af_plus_as_one_expert(arrays)
        metadata = {**metadata, "state": state}
    return dict(metadata), dict(arrays)


def _af_plus_as_one_expert(old: Mapping[str, np.ndarray]) -> Contents:
    """Format 1 had only the code maps' tables. Its patches for guessing exposure are dropped."""
    from jaxtex.features.code_maps import CODE_MAPS, Bins, map_names, shade_names

    planes = len(old["offset"])
    shades = Bins(old["centres"], old["spreads"]).select(map_names(planes), shade_names(planes))
    state = {
        "backbone": None,
        "features": [],
        "experts": [{"name": CODE_MAPS.name, "weight": 1.0, "window": int(old["window"])}],
        "smoothing": float(old["strength"]),
        "novelty": None,
        "match_exposure": False,
        "estimate": {
            "accuracy": old["accuracy"].tolist(),
            "basis": "held-out pixels that also chose the window and the smoothing",
        },
    }
    arrays = {name: old[name] for name in ("mixing", "offset", "calibration")}
    arrays |= {f"expert_0/{name}": old[name] for name in ("centres", "spreads", "tables")}
    return state, arrays | {f"shades/{name}": array for name, array in shades._asdict().items()}
