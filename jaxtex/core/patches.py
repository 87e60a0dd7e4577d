"""Equal patches of labelled images, and spatial splits of their labels, for model selection."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxtex.core.ids import UNLABELLED


def fill(image: np.ndarray, size: int | np.ndarray) -> np.ndarray:
    """Crops or pads an image to a size: a square's side, or a (height, width).

    The top left corner stays in place. Padding mirrors the image at its bottom and right.
    """
    height, width = np.broadcast_to(size, 2)
    image = image[:height, :width]
    padding = [(0, height - image.shape[0]), (0, width - image.shape[1])]
    return np.pad(image, padding + [(0, 0)] * (image.ndim - 2), "reflect")


def fold_into(positions: np.ndarray, length: int) -> np.ndarray:
    """Maps any positions to indices in 0..length-1, as if the axis were mirrored at both ends.

    The end pixels are not repeated, as in NumPy's "reflect" padding.
    """
    period = max(2 * length - 2, 1)
    return np.minimum(positions % period, -positions % period)


def reflected(image: Any, origin: Iterable[int], shape: Iterable[int], margin: int) -> Any:
    """Cuts out a rectangle with a margin on every side, mirroring the image where it ends.

    `origin` is the rectangle's (top, left) and `shape` its (height, width). Only the pixels that
    are needed are read from the image, which is a NumPy or JAX array or an `ImageView`.
    """
    rows, columns = (
        fold_into(np.arange(-margin, side + margin) + start, length)
        for start, side, length in zip(origin, shape, image.shape, strict=False)
    )
    part = image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return part.take(rows - rows.min(), 0).take(columns - columns.min(), 1)


def choose_patches(
    labels: Sequence[np.ndarray], side: int, limit: int, rng: np.random.Generator
) -> list[tuple[int, int, int]]:
    """Chooses square patches that hold labels, from a grid over each image.

    Where there are more than `limit`, the classes take turns to pick a random patch that holds
    them, so that rare classes are kept.

    Args:
      labels: an (H, W) array for each image, of class indices, or -1 where unlabelled.
      side: the height and width of a patch.
      limit: the most patches to choose. It is exceeded only to give every class one pick.
      rng: the source of randomness.

    Returns:
      The (image index, top, left) of each patch, in rising order.
    """
    corners: list[tuple[int, int, int]] = []
    patches_by_class = collections.defaultdict(list)
    for index, mask in enumerate(labels):
        for y, x in itertools.product(*(range(0, length, side) for length in mask.shape)):
            present = np.bincount(mask[y : y + side, x : x + side].ravel() + 1)[1:]
            for label in np.flatnonzero(present):
                patches_by_class[label].append(len(corners))
            corners.append((index, y, x))
    turns = itertools.zip_longest(*map(rng.permutation, patches_by_class.values()))
    picks = [n for turn in turns for n in turn if n is not None]
    count = max(limit, len(set(picks[: len(patches_by_class)])))
    return [corners[n] for n in sorted(list(dict.fromkeys(picks))[:count])]


def cut_labels(labels: np.ndarray, y: int, x: int, size: int | np.ndarray) -> np.ndarray:
    """Cuts out labels of a side or a (height, width) at (y, x). Past the edge they are -1."""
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
    """Divides each class's pixels into `count` stripes of equal area, to hold out in turn.

    The cuts run across the longer side of the class's bounding box. The result is (H, W) int16:
    each pixel's stripe in 0..count-1, or -1 where it is unlabelled.
    """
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
    """A square from a random place in a random image. It is smaller if the image is."""
    image = images[rng.choice(len(images))]
    y, x = rng.integers(np.maximum(np.array(image.shape[:2]) - side, 0) + 1)
    return image[y : y + side, x : x + side]
