"""The parts of an af-plus model as JSON values and named arrays, and back."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxtex.af_plus.experts import CodeTables, Expert, Perceptron
from jaxtex.af_plus.novelty import Familiar
from jaxtex.af_plus.panel import Panel
from jaxtex.core import plugins
from jaxtex.core.segmenter import Estimate
from jaxtex.errors import InputError
from jaxtex.features.backbones import Backbone
from jaxtex.features.code_maps import Bins
from jaxtex.features.extraction import BUILT_IN, Extractor
from jaxtex.features.groups import FeatureGroup
from jaxtex.features.planes import Planes


def to_state(
    extractor: Extractor,
    panel: Panel,
    smoothing: Any,
    calibration: Any,
    familiar: Familiar | None,
    match_exposure: bool,
    estimate: Estimate | None,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What a model file holds for the fields of `AFPlus`. docs/model-format.md describes it."""
    own = [group for group in extractor.groups if group not in BUILT_IN]
    values: dict[str, Any] = {
        "backbone": extractor.backbone and dataclasses.asdict(extractor.backbone),
        "features": [{"name": g.name, "stride": g.stride, "reach": g.reach} for g in own],
        "experts": [],
        "smoothing": float(smoothing),
        "novelty": familiar and familiar.group,
        "match_exposure": match_exposure,
        "estimate": estimate and dataclasses.asdict(estimate),
    }
    arrays = {**extractor.planes._asdict(), "calibration": calibration}
    arrays |= _under("shades", panel.shade_bins._asdict())
    if familiar:
        arrays |= _under("novelty", {n: getattr(familiar, n) for n in ("places", "mean", "matrix")})
    for number, (name, expert) in enumerate(panel.experts.items()):
        fields, parts = _expert_state(expert)
        values["experts"].append({"name": name, "weight": float(panel.weights[name]), **fields})
        arrays |= _under(f"expert_{number}", parts)
    return values, jax.device_get(arrays)


def from_state(values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The fields of `AFPlus`, from what `to_state` gave."""
    planes = Planes(arrays["mixing"], arrays["offset"])
    groups = (*BUILT_IN, *map(_own_group, values["features"]))
    experts = {
        fields["name"]: _expert(fields, _below(f"expert_{number}", arrays), len(planes.offset))
        for number, fields in enumerate(values["experts"])
    }
    weights = {fields["name"]: np.float32(fields["weight"]) for fields in values["experts"]}
    backbone, familiar, estimate = (values[key] for key in ("backbone", "novelty", "estimate"))
    return {
        "extractor": Extractor(planes, groups, backbone and Backbone(**backbone)),
        "panel": Panel(experts, weights, Bins(**_below("shades", arrays))),
        "smoothing": np.float32(values["smoothing"]),
        "calibration": arrays["calibration"],
        "familiar": familiar and Familiar(**_below("novelty", arrays), group=familiar),
        "match_exposure": values["match_exposure"],
        "estimate": estimate and Estimate(tuple(estimate["accuracy"]), estimate["basis"]),
    }


def _under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _below(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `_under`."""
    start = f"{prefix}/"
    return {n.removeprefix(start): array for n, array in arrays.items() if n.startswith(start)}


def _expert_state(expert: Expert) -> tuple[dict[str, Any], dict[str, Any]]:
    if isinstance(expert, CodeTables):
        return {"window": expert.window}, {**expert.bins._asdict(), "tables": expert.tables}
    arrays = {f"input_{n}": expert.inputs[name] for n, (name, _) in enumerate(expert.strides)}
    arrays |= {"bias": expert.bias, "hidden": expert.hidden[0], "hidden_bias": expert.hidden[1]}
    arrays |= {"output": expert.output[0], "output_bias": expert.output[1]}
    return {"groups": expert.strides}, arrays


def _expert(fields: Mapping[str, Any], arrays: Mapping[str, Any], planes: int) -> Expert:
    if "window" in fields:
        bins = Bins(arrays["centres"], arrays["spreads"])
        return CodeTables(bins, arrays["tables"], fields["window"], planes)
    strides = tuple((name, stride) for name, stride in fields["groups"])
    inputs = {name: arrays[f"input_{n}"] for n, (name, _) in enumerate(strides)}
    hidden, output = ((arrays[name], arrays[f"{name}_bias"]) for name in ("hidden", "output"))
    return Perceptron(inputs, arrays["bias"], hidden, output, strides)


def _own_group(saved: Mapping[str, Any]) -> FeatureGroup:
    """The user's group of a name, which must still have the geometry that it was trained with."""
    group = plugins.find("features", saved["name"])
    wanted = saved["stride"], saved["reach"]
    if not isinstance(group, FeatureGroup) or (group.stride, group.reach) != wanted:
        raise InputError(
            f"the model needs {saved['name']!r} as a `jaxtex.FeatureGroup` with the stride "
            f"{saved['stride']} and the reach {saved['reach']}"
        )
    return dataclasses.replace(group, name=saved["name"])
