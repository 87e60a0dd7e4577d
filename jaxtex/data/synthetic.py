"""Seeded textures, so that the demo and the tests need no files."""

import numpy as np
from jaxtyping import UInt8


def synthetic_textures(size: int = 256, seed: int = 0) -> dict[str, UInt8[np.ndarray, "H W"]]:
    """Makes six grey textures. They share a mean and a contrast, so only their texture differs.

    Args:
      size: the height and width of each, in pixels.
      seed: seeds the noise that they are made from.

    Returns:
      A (size, size) uint8 image for each name, in name order, with a mean near 128.

    >>> list(synthetic_textures(32))
    ['cells', 'clouds', 'grain', 'ripples', 'spots', 'weave']
    """
    rng = np.random.default_rng(seed)
    down, across = np.meshgrid(np.fft.fftfreq(size), np.fft.fftfreq(size), indexing="ij")
    rows, columns = np.indices((size, size))

    def noise(frequency: np.ndarray, centre: float, width: float) -> np.ndarray:
        """White noise, cut to a band of frequencies."""
        band = np.exp(-(((frequency - centre) / width) ** 2))
        return _standardised(np.fft.ifft2(np.fft.fft2(rng.normal(size=(size, size))) * band).real)

    radial = np.hypot(down, across)
    patterns = {
        "cells": np.abs(noise(radial, 0.06, 0.02)) ** 0.5,
        "clouds": noise(radial, 0, 0.09),
        "grain": noise(radial, 0.3, 0.2),
        "ripples": np.sin(0.6 * (rows + columns) + 2 * noise(radial, 0, 0.02)),
        "spots": np.tanh(3 * (noise(radial, 0.12, 0.03) - 0.8)),
        "weave": np.sin(1.2 * rows + noise(radial, 0, 0.02)) * np.sin(1.2 * columns),
    }
    return {
        name: np.clip(128 + 36 * _standardised(p) + rng.normal(0, 3, p.shape), 0, 255).astype(
            np.uint8
        )
        for name, p in patterns.items()
    }


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()
