"""`jaxtex evaluate`: scores label files against masks of the truth."""

import argparse
import json
from pathlib import Path

import numpy as np

from jaxtex.cli.console import file_bar, note, say, say_table
from jaxtex.cli.destinations import EXTRAS
from jaxtex.cli.selection import Selection
from jaxtex.core.ids import id_text
from jaxtex.errors import InputError, naming
from jaxtex.io.folders import list_images, pair_paths
from jaxtex.io.labels import read_mask, with_common_ids
from jaxtex.metrics import Confusion, confusion

_NOT_LABELS = tuple(f"_{extra}" for extra in EXTRAS)


def run(args: argparse.Namespace) -> int:
    pairs, selection = _pairs(args.predicted, args.truth), Selection(args.crop, args.region)
    scores = [
        _score(*files, selection, args.ignore) for files in file_bar(pairs.items(), "scoring")
    ]
    total = sum((counts for counts, _ in scores), Confusion())
    colour_ids = any(coloured for _, coloured in scores)
    with naming(args.truth):
        accuracy = total.accuracy
    iou, recall = total.iou, total.recall
    if not any(recall.values()):
        note("no pixel is right: do both sides use the same ids?")
    if args.json:
        overall = {"accuracy": accuracy, "mean_iou": total.mean_iou}
        sizes = {"images": len(pairs), "pixels": total.pairs.total()}
        by_class = {"iou": iou, "recall": recall, "ids": total.ids}
        say(json.dumps(overall | sizes | by_class | {"confusion": total.matrix.tolist()}))
        return 0
    say(f"accuracy: {accuracy:.2%}")
    say(f"mean IoU: {total.mean_iou:.2%}")
    say(f"images: {len(pairs)}")
    rows = [
        [id_text(i, colour_ids), f"{recall[i]:.1%}" if i in recall else "-", f"{iou[i]:.1%}"]
        for i in total.ids
    ]
    say_table(["id", "recall", "IoU"], rows)
    return 0


def _pairs(predicted: Path, truth: Path) -> dict[Path, Path]:
    found = pair_paths(predicted, truth)
    pairs = {labels: mask for labels, mask in found.items() if mask}
    if not pairs:
        raise InputError(f"{predicted}: nothing here has a mask of the same name in {truth}")
    unpaired = [file for file in found if file not in pairs and not file.stem.endswith(_NOT_LABELS)]
    if predicted.is_dir():
        unpaired += sorted(set(list_images(truth)) - {*found, *pairs.values()})
    if unpaired:
        note(f"files without a partner are not scored: {len(unpaired)}, such as {unpaired[0]}")
    return pairs


def _score(
    labels: Path, mask: Path, selection: Selection, ignore: int | None
) -> tuple[Confusion, bool]:
    predicted, truth = with_common_ids([read_mask(labels), read_mask(mask)])
    ids, truth = selection.cut(labels, predicted.ids, mask, truth)
    scored = np.s_[:] if truth.labelled is None else truth.labelled
    return confusion(ids[scored], truth.ids[scored], ignore=ignore), truth.colour_ids
