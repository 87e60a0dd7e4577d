"""Chooses the smoothing, calibrates, and estimates the accuracy, on held-out labels.

A third of the held-out pixels, in diagonal rows of squares, take no part in any choice. The
estimate comes from those alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxtex import metrics
from jaxtex.af_plus import decision
from jaxtex.af_plus.areas import Area
from jaxtex.af_plus.panel import Panel
from jaxtex.af_plus.scenes import Scene, are_scribbled
from jaxtex.af_plus.table_training import minimise
from jaxtex.backend import in_parallel
from jaxtex.core.ids import UNLABELLED
from jaxtex.core.segmenter import Estimate, Examples
from jaxtex.core.tiling import all_of
from jaxtex.features.extraction import PIECE, ImageFeatures
from jaxtex.progress import Progress

SMOOTHINGS = (0.0, 2.0, 5.0, 12.0, 28.0, 64.0)

_SMOOTHING_PER_WIDTH = 0.3  # The smoothing that is expected, for each pixel of the thinnest class.
_DOUBT = 0.03  # The lead in score that a smoothing needs if it is e times more or less than that.
_MOSAIC_SMOOTHING, _MOSAIC_DOUBT = 64.0, 0.003  # Mosaics are labelled all over, so they say more.
_MOST_PIXELS = 8 * PIECE**2  # Of the scenes that are segmented, unless more are needed for a class.
_SQUARE = 32
_FEWEST_PIXELS, _FEWEST_SQUARES = 200, 4  # What an estimate of a class's accuracy takes.
_CALIBRATION_PIXELS = 8192
_USUAL_CALIBRATION = np.array([0.1, 0.4, 0.15, 0.4], np.float32)


class Report(NamedTuple):
    """The smoothing, the weights of `decision.confidence_terms`, and the estimated accuracy."""

    smoothing: float
    calibration: np.ndarray
    estimate: Estimate | None


class _Trial(NamedTuple):
    """One fold of one scene: its labels that may choose, those that may not, and its evidence."""

    scene: Scene
    choosing: np.ndarray
    reserved: np.ndarray
    area: Area


def is_reserved(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether pixels of a scene are kept for the estimate."""
    return (rows // _SQUARE + columns // _SQUARE) % 3 == 2


def validate(
    scenes: Sequence[Scene],
    features: Sequence[ImageFeatures],
    panels: Sequence[Panel],
    smoothing: float | None,
    examples: Examples,
    rng: np.random.Generator,
    progress: Progress,
) -> Report:
    """Segments some scenes with experts that have not seen their labels.

    Args:
      scenes: all scenes.
      features: those of each scene.
      panels: for each fold, the experts that were trained without it.
      smoothing: the smoothing, or None to choose it.
      examples: the training data.
      rng: chooses the scenes and the pixels.
      progress: wraps the loop over the scenes.

    Returns:
      What was chosen and measured.
    """
    trials = []
    for index, fold in progress(_held_out(scenes, examples.classes, rng), "Validating"):
        scene, whole = scenes[index], all_of(scenes[index].image)
        rows, columns = np.ogrid[whole]
        truth = np.where(scene.folds == fold, scene.labels, UNLABELLED)
        reserved = is_reserved(rows, columns)
        choosing, kept = (np.where(part, truth, UNLABELLED) for part in (~reserved, reserved))
        trials.append(
            _Trial(scene, choosing, kept, Area(panels[fold], features[index], whole, whole))
        )
    options = SMOOTHINGS if smoothing is None else (smoothing,)
    results = list(in_parallel(lambda trial: [*map(trial.area.labels, options)], trials))

    def counts(option: int, truths: Sequence[np.ndarray]) -> metrics.Confusion:
        pairs = zip(results, truths, strict=True)
        each = (metrics.confusion(made[option], truth, ignore=UNLABELLED) for made, truth in pairs)
        return sum(each, metrics.Confusion())

    best = 0
    if smoothing is None:
        expected, doubt = _MOSAIC_SMOOTHING, _MOSAIC_DOUBT
        if not examples.samples:
            thinnest = _thinnest([made[1] for made in results], examples.classes)
            expected, doubt = _SMOOTHING_PER_WIDTH * thinnest, _DOUBT
        truths = [trial.choosing for trial in trials]
        best = _choose([counts(n, truths) for n in range(len(options))], expected, doubt)
    estimate = _estimate(trials, counts(best, [trial.reserved for trial in trials]), examples)
    # Scribbles keep to the places that are easy to tell, so they would teach too much confidence.
    calibration = (
        _USUAL_CALIBRATION if are_scribbled(scenes) else _calibration(trials, options[best], rng)
    )
    return Report(options[best], calibration, estimate)


def _held_out(
    scenes: Sequence[Scene], classes: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Some pairs of a scene and a fold in it. Together they show every class."""
    pairs = [
        (index, fold)
        for index, scene in enumerate(scenes)
        for fold in np.flatnonzero(np.bincount(scene.folds.ravel() + 1)[1:]).tolist()
        if not scene.altered
    ]
    chosen, seen, pixels = [], np.zeros(classes, bool), 0
    for index, fold in rng.permutation(pairs).tolist():
        scene = scenes[index]
        present = np.bincount(scene.labels[scene.folds == fold], minlength=classes) > 0
        if pixels < _MOST_PIXELS or (present & ~seen).any():
            chosen.append((index, fold))
            seen, pixels = seen | present, pixels + max(scene.labels.size, 128**2)
    return chosen


def _thinnest(results: Sequence[np.ndarray], classes: int) -> float:
    """The width of the thinnest class in label images, as twice its area over its outline."""
    areas, outlines = np.zeros((2, classes))
    for labels in results:
        areas += np.bincount(labels.ravel(), minlength=classes)
        for one, other in (labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1]):
            differ = one != other
            outlines += np.bincount(np.r_[one[differ], other[differ]], minlength=classes)
    return float(np.min(2 * areas / (outlines + 1), where=areas > 0, initial=PIECE))


def _choose(counts: Sequence[metrics.Confusion], expected: float, doubt: float) -> int:
    """The index of the best of `SMOOTHINGS`, from the confusion that each one gives.

    The score is the mean of accuracy and mean IoU. A few held-out images easily favour a smoothing
    that wipes out the thin things in the next one, and scribbles keep clear of boundaries. So a
    smoothing has to win by more, the further it is from the one that is expected.
    """
    scores = np.array([(c.accuracy + c.mean_iou) / 2 if c.pairs else 0 for c in counts])
    distances = np.log1p(SMOOTHINGS) - np.log1p(expected)
    return int(np.argmax(scores - doubt * distances**2))


def _estimate(
    trials: Sequence[_Trial], counts: metrics.Confusion, examples: Examples
) -> Estimate | None:
    """Each class's accuracy on the reserved pixels, where they are enough."""
    pixels, squares = np.zeros((2, examples.classes), int)
    for trial in trials:
        rows, columns = np.nonzero(trial.reserved != UNLABELLED)
        cells = (rows // _SQUARE * PIECE + columns // _SQUARE) * examples.classes
        labels = trial.reserved[rows, columns]
        pixels += np.bincount(labels, minlength=examples.classes)
        squares += np.bincount(np.unique(cells + labels) % examples.classes, minlength=len(squares))
    enough, recall = (pixels >= _FEWEST_PIXELS) & (squares >= _FEWEST_SQUARES), counts.recall
    if not enough.any():
        return None
    images = len({trial.scene.source for trial in trials})
    if examples.samples:
        basis = "mosaics of held-out parts of the samples"
    elif len(trials) == len({trial.scene for trial in trials}) and images > 1:
        basis = f"the labels of {images} held-out images"
    else:
        basis = f"held-out strokes or regions of {images} training image{'s' * (images > 1)}"
    return Estimate(tuple(recall[k] if known else None for k, known in enumerate(enough)), basis)


def _calibration(
    trials: Sequence[_Trial], smoothing: float, rng: np.random.Generator
) -> np.ndarray:
    """The weights that make the probabilities fit a sample of the choosing pixels."""
    total = sum(np.count_nonzero(trial.choosing != UNLABELLED) for trial in trials)
    terms, truths = [], []
    for trial in trials:
        for block in trial.area.blocks(smoothing, probabilities=True):
            labels = trial.choosing[block.region]
            drawn = rng.random(labels.shape, np.float32) * total < _CALIBRATION_PIXELS
            rows, columns = np.nonzero(drawn & (labels != UNLABELLED))
            if len(rows):
                terms.append(np.asarray(_terms(block.shares, block.context))[..., rows, columns])
                truths.append(labels[rows, columns])
    if not terms:
        return _USUAL_CALIBRATION
    truth = np.concatenate(truths).astype(np.int32)
    order = np.resize(rng.permutation(len(truth)), _CALIBRATION_PIXELS)
    return np.asarray(_calibrate(np.concatenate(terms, -1)[..., order], truth[order]))


@jax.jit
def _terms(shares: Array, context: decision.Context) -> Array:
    return jnp.stack(decision.confidence_terms(shares, context))


@jax.jit
def _calibrate(terms: Array, truth: Array) -> Array:
    def loss(weights: Array) -> Array:
        logits = jax.nn.log_softmax(-decision.calibrated_costs(weights, list(terms)), 0)
        surprise = -jnp.take_along_axis(logits, truth[None], 0).mean()
        return surprise + 2e-3 * ((weights - _USUAL_CALIBRATION) ** 2).sum()

    return minimise(loss, jnp.asarray(_USUAL_CALIBRATION), 15)
