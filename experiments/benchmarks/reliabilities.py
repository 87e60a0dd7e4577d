"""The parts of `reliability`. Each measures one task, and gives figures in per cent by name."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

import jaxtex
from experiments.common import runner
from experiments.common.backbones import backbone_setting
from experiments.datasets import strokes
from experiments.datasets.changes import lit, noisy
from experiments.datasets.tasks import Labelled, Task, mean_iou, suite_task
from experiments.datasets.vistex import TextureSet, rounded_grey

Figures = dict[str, float | None]  # None stands for a figure that the model does not give.


@dataclasses.dataclass(frozen=True)
class Trial:
    """One task of the suite, and the fit from its scribbles that all parts share.

    Attributes:
      name: the task's name.
      folder: keeps the model and the results.
    """

    config: ConfigDict
    name: str
    folder: Path

    @functools.cached_property
    def task(self) -> Task:
        return suite_task(self.config.suite, self.name, "scribbles")

    @property
    def test(self) -> Labelled:
        return self.task.tests[self.name]

    @functools.cached_property
    def model(self) -> jaxtex.Model:
        if (path := self.folder / "model.npz").exists():
            return jaxtex.load(path)
        model = self.fit(self.task.masks)
        if runner.is_writer():
            model.save(path)
        return model

    @functools.cached_property
    def first_score(self) -> float:
        """The shared model's score on the unchanged test images."""
        return self.score(self.model, *self.test)

    def fit(self, scribbles: Sequence[np.ndarray]) -> jaxtex.Model:
        config, task = self.config, dataclasses.replace(self.task, masks=scribbles)
        settings = backbone_setting(config.method, config.backbone)
        return task.fit(config.method, seed=config.seed, **settings)

    def score(
        self, model: jaxtex.Model, images: Iterable[np.ndarray], truths: Iterable[np.ndarray]
    ) -> float:
        """The mean IoU in per cent."""
        return 100 * mean_iou(self.task.confusion(map(model.segment, images), truths))


def changes(trial: Trial) -> Figures:
    """The mean IoU, and how much of it is lost under each change of the test images."""
    config, (images, truths) = trial.config, trial.test
    dim, bright = 1 - config.ramp, 1 + config.ramp
    changed = {
        f"a gain of {config.gain:g}": ([lit(i, config.gain, config.gain) for i in images], truths),
        f"a {config.ramp:.0%} ramp of light": ([lit(i, dim, bright) for i in images], truths),
        f"noise of sigma {config.noise:g}": (
            [noisy(image, config.noise / 255, config.seed + n) for n, image in enumerate(images)],
            truths,
        ),
        "a quarter turn": ([np.rot90(i) for i in images], [np.rot90(t) for t in truths]),
    }
    figures: Figures = {"mean IoU": trial.first_score}
    for name, test in changed.items():
        figures[f"loss from {name}"] = trial.first_score - trial.score(trial.model, *test)
    return figures


def confidence(trial: Trial) -> Figures:
    """What the model says of its own accuracy, beside what the test images show.

    A pixel's confidence is its largest probability. The fit estimates each class's accuracy, so
    the estimate and the truth are both means over the classes that have one.
    """
    model, labels, confidences = trial.model, [], []
    for image, truth in zip(*trial.test, strict=True):
        probabilities = model.probabilities(image)
        labels.append(np.take(model.ids, probabilities.argmax(-1)))
        confidences.append(probabilities.max(-1)[truth != trial.task.ignore])
    confusion = trial.task.confusion(labels, trial.test.truths)
    sure, right = _per_cent(np.concatenate(confidences)), 100 * confusion.accuracy
    estimates, recall = model.estimated_accuracy() or {}, confusion.recall
    both = [(estimates[id_], recall[id_]) for id_ in recall if id_ in estimates]
    estimated, true = map(_per_cent, zip(*both, strict=True)) if both else (None, None)
    return {
        "mean confidence": sure,
        "accuracy": right,
        "distance between them": abs(sure - right),
        "estimated accuracy of a class": estimated,
        "true accuracy of a class": true,
    }


def novelty(trial: Trial) -> Figures:
    """The share flagged of a square of VisTex pasted into each test image, and of those without."""
    config, model, side = trial.config, trial.model, trial.config.pasted_side
    rng = np.random.default_rng([config.seed, *trial.name.encode()])
    textures = TextureSet.read(config.vistex, config.textures, colour=True, seed=config.seed)
    foreign, untouched = [], []
    for image in trial.test.images:
        patch = rng.choice(textures.quarters[0])[:side, :side]
        top, left = rng.integers(np.subtract(image.shape[:2], side) + 1)
        pasted, square = image.copy(), np.s_[top : top + side, left : left + side]
        pasted[square] = patch if image.ndim == 3 else rounded_grey(patch)
        foreign.append(model.novelty(pasted)[square].ravel() > 1)
        untouched.append(model.novelty(image).ravel() > 1)
    return {
        "flagged of a pasted texture": _per_cent(np.concatenate(foreign)),
        "flagged of the untouched images": _per_cent(np.concatenate(untouched)),
    }


def corrections(trial: Trial) -> Figures:
    """The mean IoU on the test images after each round of corrections to the training images."""
    config, task = trial.config, trial.task
    truths = suite_task(config.suite, trial.name, "masks").masks
    scribbles = [mask.copy() for mask in task.masks]

    def play(number: int) -> dict:
        """Scores one round's fit, and gives the flat indices of the strokes for the next."""
        model = trial.fit(scribbles) if number else trial.model
        score = trial.score(model, *trial.test) if number else trial.first_score
        drawn = []
        for image, marks, truth in zip(task.images, scribbles, truths, strict=True):
            wrong = truth * ((model.segment(image) != truth) & (marks == 0))
            new = strokes.corrections(wrong, config.strokes, config.stroke_length)
            drawn.append(np.flatnonzero(new).tolist())
        return {"score": score, "strokes": drawn}

    scores = []
    for number in range(config.rounds + 1):
        played = runner.step(trial.folder / f"round-{number}.json", functools.partial(play, number))
        scores.append(played["score"])
        for marks, truth, pixels in zip(scribbles, truths, played["strokes"], strict=True):
            marks.flat[pixels] = truth.flat[pixels]
    figures: Figures = {f"round {number}": score for number, score in enumerate(scores)}
    return figures | {"worst loss in a round": float(np.max(-np.diff(scores), initial=0))}


def _per_cent(shares: np.ndarray | Sequence[float]) -> float:
    return 100 * float(np.mean(shares, dtype=np.float64))


class Measure(NamedTuple):
    heading: str
    figures: Callable[[Trial], Figures]


PARTS = {
    "changes": Measure("Changed test images", changes),
    "confidence": Measure("Confidence and estimated accuracy", confidence),
    "novelty": Measure("Novelty", novelty),
    "corrections": Measure("Mean IoU over rounds of corrections", corrections),
}
