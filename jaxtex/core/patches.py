"""Equal patches of labelled images, and spatial splits of their labels, for model selection."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxtex.core.ids import UNLABELLED


def fill(image: np.ndarray, size: int | np.ndarray) -> np.ndarray:
    """The top left of an image, reflected until it covers a square or a (height, width)."""
    height, width = np.broadcast_to(size, 2)
    image = image[:height, :width]
    padding = [(0, height - image.shape[0]), (0, width - image.shape[1])]
    return np.pad(image, padding + [(0, 0)] * (image.ndim - 2), "reflect")


def fold_into(positions: np.ndarray, length: int) -> np.ndarray:
    """The indices that positions fall on, in an axis that is reflected at both ends."""
    period = max(2 * length - 2, 1)
    return np.minimum(positions % period, -positions % period)


def reflected(image: Any, origin: Iterable[int], shape: Iterable[int], margin: int) -> Any:
    """A rectangle and a margin around it, in a NumPy or JAX image reflected at its borders."""
    rows, columns = (
        fold_into(np.arange(-margin, side + margin) + start, length)
        for start, side, length in zip(origin, shape, image.shape, strict=False)
    )
    part = image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return part.take(rows - rows.min(), 0).take(columns - columns.min(), 1)


def choose_patches(
    labels: Sequence[np.ndarray], side: int, limit: int, rng: np.random.Generator
) -> list[tuple[int, int, int]]:
    """The image, top and left of square patches that hold labels.

    Where there are more than `limit`, the classes take turns to pick one at random, so that rare
    classes stay. Every class gets at least one turn.
    """
    corners: list[tuple[int, int, int]] = []
    holders = collections.defaultdict(list)
    for index, mask in enumerate(labels):
        for y, x in itertools.product(*(range(0, length, side) for length in mask.shape)):
            present = np.bincount(mask[y : y + side, x : x + side].ravel() + 1)[1:]
            for label in np.flatnonzero(present):
                holders[label].append(len(corners))
            corners.append((index, y, x))
    turns = itertools.zip_longest(*map(rng.permutation, holders.values()))
    picks = [n for turn in turns for n in turn if n is not None]
    count = max(limit, len(set(picks[: len(holders)])))
    return [corners[n] for n in sorted(list(dict.fromkeys(picks))[:count])]


def cut_labels(labels: np.ndarray, y: int, x: int, size: int | np.ndarray) -> np.ndarray:
    """A square or a (height, width) of labels, unlabelled where it passes the edge."""
    shape = np.broadcast_to(size, 2)
    patch = labels[y : y + shape[0], x : x + shape[1]]
    return np.pad(patch, [(0, n) for n in shape - patch.shape], constant_values=UNLABELLED)


def cut_patches(
    images: Sequence[np.ndarray],
    labels: Sequence[np.ndarray],
    side: int,
    limit: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Stacks of the patches that `choose_patches` picks, and of their labels."""
    corners = choose_patches(labels, side, limit, rng)
    return (
        np.stack([fill(images[index][y:, x:], side) for index, y, x in corners]),
        np.stack([cut_labels(labels[index], y, x, side) for index, y, x in corners]),
    )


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


def random_crop(rng: np.random.Generator, images: Sequence[np.ndarray], side: int) -> np.ndarray:
    """A square from a random place in a random image, or as much of one as the image holds."""
    image = images[rng.choice(len(images))]
    y, x = rng.integers(np.maximum(np.array(image.shape[:2]) - side, 0) + 1)
    return image[y : y + side, x : x + side]
