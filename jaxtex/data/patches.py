"""Equal patches of labelled images, and spatial splits of their labels, for model selection."""

import itertools
from collections.abc import Sequence

import numpy as np

from jaxtex.model import UNLABELLED


def fill(image: np.ndarray, side: int) -> np.ndarray:
    """The top left of an image, reflected as often as it takes to cover a square."""
    image = image[:side, :side]
    padding = [(0, side - image.shape[0]), (0, side - image.shape[1])]
    return np.pad(image, padding + [(0, 0)] * (image.ndim - 2), "reflect")


def cut_patches(
    images: Sequence[np.ndarray],
    labels: Sequence[np.ndarray],
    side: int,
    limit: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Stacks of square patches that hold labels, and those labels.

    Where there are more than `limit`, the classes take turns to pick one at random, so that rare
    classes stay. Every class gets at least one turn.
    """
    windows, holders = [], {}
    for index, mask in enumerate(labels):
        for y, x in itertools.product(*(range(0, length, side) for length in mask.shape)):
            window = np.s_[y : y + side, x : x + side]
            for label in np.flatnonzero(np.bincount(mask[window].ravel() + 1)[1:]):
                holders.setdefault(label, []).append(len(windows))
            windows.append((index, window))
    turns = itertools.zip_longest(*map(rng.permutation, holders.values()))
    picks = [n for turn in turns for n in turn if n is not None]
    count = max(limit, len(set(picks[: len(holders)])))
    chosen = [windows[n] for n in sorted(list(dict.fromkeys(picks))[:count])]
    patch_labels = np.full((len(chosen), side, side), UNLABELLED, np.int16)
    for patch, (index, window) in zip(patch_labels, chosen, strict=True):
        mask = labels[index][window]
        patch[: mask.shape[0], : mask.shape[1]] = mask
    return np.stack([fill(images[index][window], side) for index, window in chosen]), patch_labels


def stripes(labels: np.ndarray, count: int) -> np.ndarray:
    """Cuts each class into stripes of equal area, across its longer side. Gives their numbers."""
    numbers = np.full(labels.shape, UNLABELLED, np.int16)
    for label in np.unique(labels[labels >= 0]):
        rows, columns = np.nonzero(labels == label)
        order = np.argsort(columns if np.ptp(columns) > np.ptp(rows) else rows, stable=True)
        numbers[rows[order], columns[order]] = np.arange(len(order)) * count // len(order)
    return numbers


def halves(image: np.ndarray) -> list[np.ndarray]:
    """An image cut in two across its longer side."""
    if max(image.shape[:2]) == 1:
        return [image, image]
    return np.array_split(image, 2, axis=int(image.shape[1] >= image.shape[0]))


def random_square(rng: np.random.Generator, images: Sequence[np.ndarray], side: int) -> np.ndarray:
    """A square from a random place in a random image, reflected where the image is smaller."""
    image = images[rng.integers(len(images))]
    y, x = rng.integers(np.maximum(np.array(image.shape[:2]) - side, 0) + 1)
    return fill(image[y:, x:], side)
