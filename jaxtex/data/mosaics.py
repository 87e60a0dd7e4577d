"""Mosaics of textures with known labels. `textures` is (K, H, W) or (K, H, W, C) throughout."""

from collections.abc import Iterable

import numpy as np

Stack = tuple[np.ndarray, np.ndarray]
"""Images of one size, and the class index of each of their pixels."""


def quarters(image: np.ndarray) -> list[np.ndarray]:
    """The top-left, top-right, bottom-left and bottom-right quarters, all of one size."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return [image[y : y + height, x : x + width] for y in (0, height) for x in (0, width)]


def draw_classes(rng: np.random.Generator, classes: int, sizes: Iterable[int]) -> list[np.ndarray]:
    """Draws the classes of several mosaics at random, so that all are used about equally often.

    Each mosaic takes the classes that have been used least so far. A mean score over the mosaics
    would otherwise depend on how often a hard texture happened to be drawn.

    Args:
      rng: the source of randomness.
      classes: K, the number of classes.
      sizes: how many classes each mosaic needs.

    Returns:
      For each size, that many int16 class indices in 0..K-1. They repeat only if it is over K.
    """
    uses, draws = np.zeros(classes), []
    for size in sizes:
        drawn = np.resize(np.argsort(uses + rng.random(classes)), size)
        uses += np.bincount(drawn, minlength=classes)
        draws.append(rng.permutation(drawn).astype(np.int16))
    return draws


def quadrant_mosaics(textures: np.ndarray, count: int, seed: int = 0) -> Stack:
    """Mosaics of 2x2 whole textures, and the index of each pixel's texture."""
    rng = np.random.default_rng(seed)
    chosen = np.reshape(draw_classes(rng, len(textures), [4] * count), (count, 2, 2))
    _, height, width, *channels = textures.shape
    images = textures[chosen].swapaxes(2, 3).reshape(count, 2 * height, 2 * width, *channels)
    return images, chosen.repeat(height, 1).repeat(width, 2)


def voronoi_cells(rng: np.random.Generator, shape: tuple[int, ...], count: int) -> np.ndarray:
    """(H, W): for each pixel, the index of the nearest of `count` uniformly random points."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    centres = rng.uniform(size=(count, 2)) * shape[:2]
    return np.argmin([(rows - y) ** 2 + (columns - x) ** 2 for y, x in centres], 0)


def voronoi_mosaics(textures: np.ndarray, count: int, seed: int = 0, regions: int = 5) -> Stack:
    """Mosaics of Voronoi cells, and the index of each pixel's texture.

    A mosaic has the size of a texture. Each cell is copied from the same place in its texture.
    """
    rng = np.random.default_rng(seed)
    shape = textures.shape[1:3]
    draws = draw_classes(rng, len(textures), [regions] * count)
    labels = np.stack([drawn[voronoi_cells(rng, shape, regions)] for drawn in draws])
    return textures[labels, *np.indices(shape)], labels
