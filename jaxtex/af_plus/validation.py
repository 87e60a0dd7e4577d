"""Chooses window and smoothing, and calibrates, on labels that the tables have not seen."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxtex.af_plus import decision
from jaxtex.af_plus.learning import minimise
from jaxtex.af_plus.scenes import SIDE, Scene
from jaxtex.af_plus.settings import MANY_CLASSES, USUAL_WINDOW
from jaxtex.backend import in_parallel
from jaxtex.progress import Progress

_PIXELS = 4096  # Held-out pixels drawn from one fold of one scene.
_TRIALS = 16
_CALIBRATION_PIXELS = 8192
_TIE = 0.003  # Scores closer than this are equally good.
_HANDICAP = {-1: 0.005, 0: 0.0, 1: 0.02}  # Of windows below, at and above the usual one.
_PRIOR = np.array([0.5, 0.2, 0.5, 0.5], np.float32)  # Calibration weights where data is scant.


@dataclasses.dataclass(frozen=True)
class Report:
    """The choice, each class's accuracy with it, and the weights of `decision.clues`."""

    window: int
    strength: float
    accuracy: np.ndarray
    calibration: np.ndarray


@dataclasses.dataclass(frozen=True)
class _Trial:
    """Held-out pixels of one fold of one scene. Each stands for `weight` labelled pixels."""

    codes: np.ndarray
    extent: np.ndarray  # In cells.
    fold: int
    pixels: np.ndarray
    truth: np.ndarray
    weight: np.ndarray


def validate(
    scenes: Sequence[Scene],
    codes_of: Callable[[int], np.ndarray],
    tables: Mapping[int, np.ndarray],
    strengths: Sequence[float],
    progress: Progress,
) -> Report:
    """Tries each window with each strength. `tables[window][f]` have not seen fold f."""
    classes = next(iter(tables.values())).shape[-1]
    trials = _trials(scenes, codes_of, classes)
    # With many classes, a few trials choose and calibrate. The rest only measure the accuracy.
    few = trials[: max(_TRIALS * MANY_CLASSES // classes, 4)] if classes > MANY_CLASSES else trials
    choices = [(window, strength) for window in tables for strength in strengths]

    def run(trial: _Trial, reader: Callable, window: int, strengths: Sequence[float]) -> list:
        shares, cells = _evidence(trial, tables[window], window)
        contexts = (
            decision.context(cells, np.float32(s), trial.extent, labels_only=reader is _labels)
            for s in strengths
        )
        return jax.device_get([reader(shares, context, trial.pixels) for context in contexts])

    def label(trial: _Trial) -> np.ndarray:
        return np.concatenate([run(trial, _labels, window, strengths) for window in tables])

    guesses = np.hstack(list(in_parallel(label, progress(few, "Validating"))))
    scores = _scores(np.stack([_confusion(few, guess, classes) for guess in guesses]))
    best = _choose(scores.reshape(len(tables), -1), list(tables))
    window, strength = choices[best]

    def chosen(reader: Callable, trials: Sequence[_Trial]) -> list[np.ndarray]:
        return list(in_parallel(lambda trial: run(trial, reader, window, [strength])[0], trials))

    guess = np.concatenate([guesses[best], *chosen(_labels, trials[len(few) :])])
    confusion = _confusion(trials, guess, classes)
    accuracy = confusion.diagonal() / np.maximum(confusion.sum(1), 1e-9)

    clues, (truth, weight) = np.concatenate(chosen(_clues, few), -1), _held_out(few)
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(truth), _CALIBRATION_PIXELS, p=weight / weight.sum())
    calibration = np.asarray(_calibrate(clues[..., drawn], truth[drawn].astype(np.int32)))
    return Report(window, strength, accuracy, calibration)


def _held_out(trials: Sequence[_Trial]) -> tuple[np.ndarray, np.ndarray]:
    """The class and the weight of each pixel of the trials."""
    truth = np.concatenate([trial.truth for trial in trials]).astype(np.intp)
    return truth, np.concatenate([trial.weight for trial in trials])


def _confusion(trials: Sequence[_Trial], guess: np.ndarray, classes: int) -> np.ndarray:
    truth, weight = _held_out(trials)
    return np.bincount(truth * classes + guess, weight, classes**2).reshape(classes, classes)


def _trials(scenes: Sequence[Scene], codes_of: Callable, classes: int) -> list[_Trial]:
    """Some folds of some scenes: first any that add a class, so that every class is scored."""
    rng = np.random.default_rng(0)
    needed: list[tuple] = []
    spare: list[tuple] = []
    seen = np.zeros(classes, bool)
    for index, fold in rng.permutation([(n, f) for n in range(len(scenes)) for f in (0, 1)]):
        scene = scenes[index]
        pixels = np.flatnonzero(scene.folds == fold)
        present = np.bincount(scene.labels.ravel()[pixels], minlength=classes) > 0
        if present.any() and not scene.altered:
            (needed if (present & ~seen).any() else spare).append((index, fold, pixels))
            seen |= present
    trials = []
    for index, fold, pixels in needed + spare[: max(_TRIALS - len(needed), 0)]:
        labels = scenes[index].labels.ravel()
        areas = np.bincount(labels[pixels])[labels[pixels]]
        chance = 1 / areas / (1 / areas).sum()  # Rare classes are drawn as often as common ones.
        drawn = rng.choice(len(pixels), _PIXELS, p=chance)
        held_out = pixels[drawn].astype(np.int32)
        weight = 1 / (chance[drawn] * _PIXELS)
        extent = -(-scenes[index].extent // decision.CELL)
        trials.append(_Trial(codes_of(index), extent, fold, held_out, labels[held_out], weight))
    return trials


def _scores(confusions: np.ndarray) -> np.ndarray:
    """The mean of accuracy and mean IoU. The second falls if smoothing wipes out a thin phase."""
    right = np.diagonal(confusions, axis1=1, axis2=2)
    union = confusions.sum(1) + confusions.sum(2) - right
    iou = (right / np.maximum(union, 1e-9)).mean(1, where=confusions.any(2))
    return (right.sum(1) / confusions.sum((1, 2)) + iou) / 2


def _choose(scores: np.ndarray, windows: Sequence[int]) -> int:
    """The flat index of the best of (windows, strengths) scores.

    Scribbles keep clear of boundaries, so they miss what a wide window costs there: it has to win
    clearly. Among strengths that tie, the middle one is furthest from failing.
    """
    handicaps = [_HANDICAP[np.sign(window - USUAL_WINDOW)] for window in windows]
    row = int(np.argmax(scores.max(1) - handicaps))
    ties = np.flatnonzero(scores[row] >= scores[row].max() - _TIE)
    return row * scores.shape[1] + int(ties[len(ties) // 2])


def _evidence(trial: _Trial, tables: np.ndarray, window: int) -> tuple[Array, decision.Cells]:
    rule = decision.Rule(tables[trial.fold], np.int32(window), np.float32(0))
    halo = (trial.codes.shape[1] - SIDE) // 2
    return decision.evidence(rule, trial.codes, np.ones(tables.shape[-1], bool), halo)


@jax.jit
def _labels(shares: Array, context: decision.Context, pixels: Array) -> Array:
    return decision.choose(shares, context).ravel()[pixels]


@jax.jit
def _clues(shares: Array, context: decision.Context, pixels: Array) -> Array:
    clues = decision.clues(shares, context)
    return jnp.stack([clue.reshape(len(clue), -1)[:, pixels] for clue in clues])


@jax.jit
def _calibrate(clues: Array, truth: Array) -> Array:
    def loss(weights: Array) -> Array:
        logits = jax.nn.log_softmax(-decision.calibrated_costs(weights, list(clues)), 0)
        surprise = -jnp.take_along_axis(logits, truth[None], 0).mean()
        return surprise + 2e-3 * ((weights - _PRIOR) ** 2).sum()

    return minimise(loss, jnp.asarray(_PRIOR), 15)
