"""Scores for label images. Labels are whole numbers, in arrays of any one shape."""

import collections
import dataclasses
from typing import Literal, Self

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from jaxtex.errors import InputError

_CHUNK = 2**22  # Pixels counted at once, which bounds the temporary arrays.


@dataclasses.dataclass(frozen=True)
class Confusion:
    """Pixel counts by (true id, predicted id). Add two to pool their images."""

    pairs: collections.Counter[tuple[int, int]] = dataclasses.field(
        default_factory=collections.Counter
    )

    def __add__(self, other: Self) -> "Confusion":
        return Confusion(self.pairs + other.pairs)

    @property
    def ids(self) -> list[int]:
        """Every id that is true or predicted somewhere, in rising order."""
        return sorted({i for pair in self.pairs for i in pair})

    @property
    def matrix(self) -> Int[np.ndarray, "K K"]:
        """(K, K) counts, with true ids in rows and predicted ids in columns, ordered as `ids`."""
        ids = self.ids
        return np.array([[self.pairs[true, guess] for guess in ids] for true in ids], np.int64)

    @property
    def accuracy(self) -> float:
        """The share of pixels that are right."""
        if not self.pairs:
            raise InputError("there is no pixel to score")
        right = sum(count for (true, guess), count in self.pairs.items() if true == guess)
        return right / self.pairs.total()

    @property
    def recall(self) -> dict[int, float]:
        """For each true id, the share of its pixels that are right."""
        totals = zip(self.ids, self.matrix.sum(-1).tolist(), strict=True)
        return {i: self.pairs[i, i] / total for i, total in totals if total}

    @property
    def iou(self) -> dict[int, float]:
        """Intersection over union, for each of `ids`."""
        matrix = self.matrix
        both = matrix.diagonal()
        scores = both / (matrix.sum(0) + matrix.sum(1) - both)
        return dict(zip(self.ids, scores.tolist(), strict=True))

    @property
    def mean_iou(self) -> float:
        """The mean of `iou`."""
        return float(np.mean(list(self.iou.values())))


def confusion(predicted: ArrayLike, truth: ArrayLike, *, ignore: int | None = None) -> Confusion:
    """Counts how often each true id was given each predicted id.

    Args:
      predicted: whole numbers, in an array of any shape.
      truth: whole numbers, in an array of the same shape.
      ignore: a true value whose pixels are not scored. By default, all pixels are.

    Returns:
      The counts, with `matrix`, `ids` and the scores. Add two to pool their images.

    Raises:
      InputError: if the shapes differ.

    >>> confusion([1, 1, 7], [1, 7, 7]).matrix.tolist()
    [[1, 0], [1, 1]]
    """
    guesses, truths = (labels.ravel() for labels in _same_shape(predicted, truth))
    pairs: collections.Counter[tuple[int, int]] = collections.Counter()
    for start in range(0, truths.size, _CHUNK):
        true, guess = truths[start : start + _CHUNK], guesses[start : start + _CHUNK]
        # Labels come in long runs, so sorting the runs is far quicker than sorting the pixels.
        runs = np.flatnonzero(np.r_[True, (true[1:] != true[:-1]) | (guess[1:] != guess[:-1])])
        true_ids, rows = np.unique(true[runs], return_inverse=True)
        guess_ids, columns = np.unique(guess[runs], return_inverse=True)
        cells, which = np.unique(rows * len(guess_ids) + columns, return_inverse=True)
        counts = np.bincount(which, np.diff(runs, append=len(true)))
        for row, column, count in zip(*np.divmod(cells, len(guess_ids)), counts, strict=True):
            if int(true_ids[row]) != ignore:
                pairs[int(true_ids[row]), int(guess_ids[column])] += int(count)
    return Confusion(pairs)


def accuracy(predicted: ArrayLike, truth: ArrayLike, *, ignore: int | None = None) -> float:
    """The share of pixels whose predicted id is the true one.

    Args:
      predicted: whole numbers, in an array of any shape.
      truth: whole numbers, in an array of the same shape.
      ignore: a true value whose pixels are not scored. By default, all pixels are.

    Returns:
      A number in 0..1.

    Raises:
      InputError: if the shapes differ, or there is no pixel to score.

    >>> accuracy([1, 2, 2, 2], [1, 1, 2, 0], ignore=0)
    0.6666666666666666
    """
    return confusion(predicted, truth, ignore=ignore).accuracy


def iou(predicted: ArrayLike, truth: ArrayLike, *, ignore: int | None = None) -> dict[int, float]:
    """Each class's intersection over union: of its predicted pixels and its true ones.

    Args:
      predicted: whole numbers, in an array of any shape.
      truth: whole numbers, in an array of the same shape.
      ignore: a true value whose pixels are not scored. By default, all pixels are.

    Returns:
      A number in 0..1 for each id that is true or predicted at a scored pixel.

    Raises:
      InputError: if the shapes differ.
    """
    return confusion(predicted, truth, ignore=ignore).iou


def mean_iou(predicted: ArrayLike, truth: ArrayLike, *, ignore: int | None = None) -> float:
    """The mean of `iou` over the classes, in which small and large ones count equally.

    Args:
      predicted: whole numbers, in an array of any shape.
      truth: whole numbers, in an array of the same shape.
      ignore: a true value whose pixels are not scored. By default, all pixels are.

    Returns:
      A number in 0..1, or NaN if there is no pixel to score.

    Raises:
      InputError: if the shapes differ.
    """
    return confusion(predicted, truth, ignore=ignore).mean_iou


def area_quality(
    predicted: ArrayLike, truth: ArrayLike, *, by: Literal["label", "component"] = "label"
) -> float:
    """The area-based quality of one image's segmentation (Byeon and Breuel, 2014).

    From the largest to the smallest, each predicted region is matched with the true region that it
    overlaps most, among those not yet matched. The score is the share of the image in those
    overlaps. It ignores which id a region has, so a constant prediction scores the share of the
    largest true region.

    Args:
      predicted: (H, W) labels.
      truth: (H, W) labels.
      by: whether a region is all the pixels of a label, or one 4-connected component of them.

    Returns:
      A number in 0..1.

    Raises:
      InputError: if the two are not (H, W) arrays of one size, or `by` is neither choice.

    >>> area_quality([[5, 5, 5, 9]], [[1, 1, 2, 2]])
    0.75
    """
    if by not in ("label", "component"):
        raise InputError(f"by must be 'label' or 'component', not {by!r}")
    images = _same_shape(predicted, truth)
    if images[0].ndim != 2 or not images[0].size:
        raise InputError(f"area quality scores one (height, width) image, not {images[0].shape}")
    pairs = confusion(*(map(_components, images) if by == "component" else images)).pairs
    overlaps: dict[int, dict[int, int]] = collections.defaultdict(dict)
    for (true, guess), count in sorted(pairs.items()):
        overlaps[guess][true] = count
    matched: dict[int, int] = {}
    for guess in sorted(overlaps, key=lambda i: (-sum(overlaps[i].values()), i)):
        if free := {true: n for true, n in overlaps[guess].items() if true not in matched}:
            best = max(free, key=free.__getitem__)
            matched[best] = free[best]
    return sum(matched.values()) / pairs.total()


def _same_shape(predicted: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    predicted, truth = np.asarray(predicted), np.asarray(truth)
    if predicted.shape != truth.shape:
        raise InputError(f"the labels have shape {predicted.shape} but the truth {truth.shape}")
    return predicted, truth


def _components(labels: np.ndarray) -> np.ndarray:
    """Numbers the connected regions of every label."""
    from scipy import ndimage

    regions, total = np.zeros(labels.shape, np.int32), 0
    for value in np.unique(labels):
        numbered, count = ndimage.label(labels == value)
        regions[numbered > 0] = numbered[numbered > 0] + total
        total += count
    return regions
