"""Lets the experts learn from the pixels that have no label.

Scribbles are few, and an expert that sees only them learns where they lie as much as what they
show. The panel as a whole is far better than any one expert, so its labels teach each of them.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxtex.af_plus.areas import Area
from jaxtex.af_plus.expert_training import Trainer
from jaxtex.af_plus.panel import Panel
from jaxtex.af_plus.points import Points, balanced_counts
from jaxtex.core.ids import UNLABELLED
from jaxtex.core.tiling import all_of
from jaxtex.features.extraction import ImageFeatures
from jaxtex.progress import Progress

_OWN_SHARE = 1 / 3  # Of the points of the second training, those that the user labelled.
_SURE = 0.6  # The probability above which the panel's choice serves as a label.


def retrained(
    panel: Panel,
    smoothing: float,
    trainer: Trainer,
    features: Sequence[ImageFeatures],
    points: Points,
    rng: np.random.Generator,
    progress: Progress,
) -> Panel:
    """The panel's experts, trained anew on a mix of the user's labels and the panel's own.

    Without unlabelled points that it is sure of, the panel stays as it is.
    """
    labels, total = points.label.copy(), points.labelled.stop
    unlabelled = labels == UNLABELLED
    for index in progress(np.unique(points.scene[unlabelled]).tolist(), "Labelling the rest"):
        here, whole = unlabelled & (points.scene == index), all_of(features[index])
        area, place = (
            Area(panel, features[index], whole, whole),
            (points.row[here], points.column[here]),
        )
        chosen = area.labels(smoothing)[place]
        labels[here] = np.where(area.shares()[chosen, *place] > _SURE, chosen, UNLABELLED)
    guessed = np.flatnonzero(unlabelled & (labels != UNLABELLED))
    if not len(guessed):
        return panel
    own = int(total * _OWN_SHARE)
    counts = balanced_counts(np.bincount(labels[guessed]), total - own)
    drawn = [np.resize(guessed[labels[guessed] == k], count) for k, count in enumerate(counts)]
    mixed = rng.permutation(np.concatenate([np.arange(own), *drawn]))
    task = mixed, labels[mixed], [np.ones(total, np.float32)]
    experts = {name: trainer.train(name, *task)[0].expert for name in panel.experts}
    return dataclasses.replace(panel, experts=experts)
