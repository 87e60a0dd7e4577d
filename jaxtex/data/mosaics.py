"""Mosaics of textures with known labels. `textures` is (K, H, W) or (K, H, W, C) throughout."""

import numpy as np


def quarters(image: np.ndarray) -> list[np.ndarray]:
    """The top-left, top-right, bottom-left and bottom-right quarters, all of one size."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return [image[y : y + height, x : x + width] for y in (0, height) for x in (0, width)]


def _choose(rng: np.random.Generator, classes: int, count: int) -> np.ndarray:
    """Random classes, distinct as far as there are enough."""
    return np.resize(rng.permutation(classes), count)


def quadrant_mosaics(
    textures: np.ndarray, count: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Mosaics of 2x2 whole textures, and the index of each pixel's texture."""
    rng = np.random.default_rng(seed)
    chosen = np.stack([_choose(rng, len(textures), 4).reshape(2, 2) for _ in range(count)])
    _, height, width, *channels = textures.shape
    images = textures[chosen].swapaxes(2, 3).reshape(count, 2 * height, 2 * width, *channels)
    return images, chosen.astype(np.int16).repeat(height, 1).repeat(width, 2)


def voronoi_labels(
    rng: np.random.Generator, shape: tuple[int, ...], classes: int, regions: int
) -> np.ndarray:
    """The Voronoi cells of uniformly random seeds, each with a class of its own."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    seeds = rng.uniform(size=(regions, 2)) * shape[:2]
    nearest = np.argmin([(rows - y) ** 2 + (columns - x) ** 2 for y, x in seeds], 0)
    return _choose(rng, classes, regions).astype(np.int16)[nearest]


def voronoi_mosaics(
    textures: np.ndarray, count: int, seed: int = 0, regions: int = 5
) -> tuple[np.ndarray, np.ndarray]:
    """Mosaics of Voronoi cells, in which pixels keep their places, and their texture indices."""
    rng = np.random.default_rng(seed)
    shape = textures.shape[1:3]
    labels = np.stack([voronoi_labels(rng, shape, len(textures), regions) for _ in range(count)])
    return textures[labels, *np.indices(shape)], labels
