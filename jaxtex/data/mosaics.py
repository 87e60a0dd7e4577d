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
    """Random hands of classes, distinct as far as there are enough.

    The least used classes come first. All then count about equally in a mean over mosaics, which
    would otherwise depend on how often a hard texture happened to be drawn.
    """
    uses, hands = np.zeros(classes), []
    for size in sizes:
        hand = np.resize(np.argsort(uses + rng.random(classes)), size)
        uses += np.bincount(hand, minlength=classes)
        hands.append(rng.permutation(hand).astype(np.int16))
    return hands


def quadrant_mosaics(textures: np.ndarray, count: int, seed: int = 0) -> Stack:
    """Mosaics of 2x2 whole textures, and the index of each pixel's texture."""
    rng = np.random.default_rng(seed)
    chosen = np.reshape(draw_classes(rng, len(textures), [4] * count), (count, 2, 2))
    _, height, width, *channels = textures.shape
    images = textures[chosen].swapaxes(2, 3).reshape(count, 2 * height, 2 * width, *channels)
    return images, chosen.repeat(height, 1).repeat(width, 2)


def voronoi_cells(rng: np.random.Generator, shape: tuple[int, ...], count: int) -> np.ndarray:
    """The index of the nearest of `count` uniformly random seeds, at each pixel."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    seeds = rng.uniform(size=(count, 2)) * shape[:2]
    return np.argmin([(rows - y) ** 2 + (columns - x) ** 2 for y, x in seeds], 0)


def voronoi_mosaics(textures: np.ndarray, count: int, seed: int = 0, regions: int = 5) -> Stack:
    """Mosaics of Voronoi cells, in which pixels keep their places, and their texture indices."""
    rng = np.random.default_rng(seed)
    shape = textures.shape[1:3]
    hands = draw_classes(rng, len(textures), [regions] * count)
    labels = np.stack([hand[voronoi_cells(rng, shape, regions)] for hand in hands])
    return textures[labels, *np.indices(shape)], labels
