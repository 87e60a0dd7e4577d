"""Fits af-plus.

1. Every expert is trained once without each fold, and once on all labels.
2. The experts are weighed, and the smoothing is chosen, on the labels that were held out.
3. If most pixels have no label, the experts label those together, and each learns from that.

The shapes that compiled functions see here do not depend on the labels, so a fit with more
scribbles compiles nothing.
"""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxtex.af_plus import sampling, validation
from jaxtex.af_plus.augmentation import VIEWS, Exposure
from jaxtex.af_plus.expert_training import Trainer
from jaxtex.af_plus.experts import CodeTables
from jaxtex.af_plus.mosaic_scenes import MOSAIC_FOLDS, mosaic_scenes
from jaxtex.af_plus.novelty import Familiar
from jaxtex.af_plus.novelty_training import familiar_places
from jaxtex.af_plus.panel import Panel
from jaxtex.af_plus.points import Points, draw_points
from jaxtex.af_plus.recipes import TABLES, Recipe, recipes
from jaxtex.af_plus.scenes import FOLDS, Scene, cut_scenes
from jaxtex.af_plus.self_training import retrained
from jaxtex.af_plus.settings import DEFAULT_WINDOW, PlusSettings
from jaxtex.af_plus.weighing import weigh
from jaxtex.core.segmenter import Examples
from jaxtex.errors import InputError
from jaxtex.features.backbones import Backbone
from jaxtex.features.code_maps import map_names, shade_names
from jaxtex.features.extraction import BUILT_IN, Extractor, ImageFeatures
from jaxtex.features.groups import FeatureGroup
from jaxtex.features.planes import Planes, standardising
from jaxtex.progress import Progress

_SMALL = 192  # Images up to this long are a few tokens wide, so the backbone sees them enlarged.


def train(
    examples: Examples, settings: PlusSettings, progress: Progress
) -> tuple[Extractor, Panel, validation.Report, Familiar | None]:
    """The features, the experts that were kept, what validation found, and the familiar places."""
    # Each step draws from a stream of its own. A new stroke then leaves the views and the initial
    # weights as they were, so that a correction changes little but what it corrects.
    rng = np.random.default_rng(settings.seed)
    for_scenes, for_points, for_bins, for_views, for_experts, for_novelty = rng.spawn(6)
    backbone, own = _backbone(examples, settings), settings.own_groups()
    offered = _perceptrons(backbone, own, examples)
    names = settings.chosen_experts([TABLES, *offered])
    scenes, images = _scenes(examples, settings.match_exposure, for_scenes)
    extractor = Extractor(Planes.of(images), (*BUILT_IN, *own), backbone)
    exposure = Exposure.of(images)
    if not examples.samples:
        exposure = exposure.suited_to([s.image for s in scenes], [s.labels for s in scenes])
    features = [ImageFeatures(extractor, scene.image) for scene in scenes]
    points = draw_points(scenes, examples.classes, 1 if examples.samples else VIEWS, for_points)

    window = int(settings.window or DEFAULT_WINDOW)
    bins = sampling.fit_bins(extractor, images, window // 2, for_bins)
    tables = CodeTables(bins, None, window, len(extractor.planes.offset))
    groups = {group for n in names for group in (offered[n].noise if n in offered else [TABLES])}
    table = sampling.sample_features(
        features, points, sorted(groups), tables, exposure, for_views, progress
    )
    trainer = Trainer(
        table, scenes, points, extractor.strides, offered, tables, settings.learn, for_experts
    )

    folds = MOSAIC_FOLDS if examples.samples else FOLDS
    *held_out, panel = _panels(trainer, names, points, folds, progress)
    report = validation.validate(
        scenes, features, held_out, settings.smoothing, examples, rng, progress
    )
    panel = retrained(panel, report.smoothing, trainer, features, points, rng, progress)
    extractor = extractor.limited_to(panel.needs)
    return (
        extractor,
        panel,
        report,
        familiar_places(extractor, scenes, features, exposure, for_novelty),
    )


def _backbone(examples: Examples, settings: PlusSettings) -> Backbone | None:
    """The backbone. Its weights are read now, so that a lack of them stops the fit at once."""
    if not (backbone := settings.chosen_backbone()):
        return None
    backbone.weights()
    is_small = not examples.samples and max(max(mask.shape) for mask in examples.labels) <= _SMALL
    return dataclasses.replace(backbone, zoom=2 if is_small else 1)


def _perceptrons(
    backbone: Backbone | None, own: Sequence[FeatureGroup], examples: Examples
) -> dict[str, Recipe]:
    """The recipe of each perceptron. The user's groups must have names of their own."""
    own_names = [group.name for group in own]
    taken = [*recipes(backbone), *(group.name for group in BUILT_IN), *own_names]
    if clashes := [name for name in own_names if taken.count(name) > 1]:
        raise InputError(f"there are already features or experts named {clashes[0]!r}")
    return recipes(backbone, own_names, examples.classes, examples.samples)


def _scenes(
    examples: Examples, standardised: bool, rng: np.random.Generator
) -> tuple[list[Scene], Sequence[np.ndarray]]:
    """The scenes, and the images to take ranges from.

    Of class samples, the mosaics are standardised, since they stand for the images to come.
    """
    if not examples.samples:
        if standardised:
            images = [standardising(image)(image) for image in examples.images]
            examples = dataclasses.replace(examples, images=images)
        return cut_scenes(examples, rng), examples.images
    scenes = mosaic_scenes(examples, rng)
    if not standardised:
        return scenes, examples.images
    scenes = [dataclasses.replace(s, image=standardising(s.image)(s.image)) for s in scenes]
    return scenes, [scene.image for scene in scenes]


def _panels(
    trainer: Trainer,
    names: Sequence[str],
    points: Points,
    folds: int,
    progress: Progress,
) -> list[Panel]:
    """A panel that has not seen each fold, and then one that has seen all. They share weights."""
    labelled = points.labelled
    labels, fold_of = points.label[labelled], points.fold[labelled]
    weightings = [(fold_of != fold).astype(np.float32) for fold in range(folds + 1)]
    trained = {
        name: trainer.train(name, labelled, labels, weightings)
        for name in progress(names, "Training experts")
    }
    choosing = np.flatnonzero(~validation.is_reserved(points.row, points.column)[labelled])
    held_out = {
        name: np.stack([each.logits for each in versions])[fold_of[choosing], choosing]
        for name, versions in trained.items()
    }
    weights: Mapping[str, np.float32] = weigh(held_out, labels[choosing])
    planes = trainer.tables.planes
    shade_bins = trainer.tables.bins.select(map_names(planes), shade_names(planes))
    return [
        Panel({name: trained[name][version].expert for name in weights}, weights, shade_bins)
        for version in range(folds + 1)
    ]
