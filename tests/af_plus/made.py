"""Made data for af-plus. Fits share their channel and class counts, which set what is compiled."""

import functools

import numpy as np

import jaxtex
from jaxtex.data.mosaics import voronoi_mosaics

NAMES = ("cells", "clouds", "spots")
SAMPLES = {name: jaxtex.synthetic_textures(128)[name] for name in NAMES}
UNSEEN = np.stack([jaxtex.synthetic_textures(256, seed=1)[name] for name in NAMES])
(IMAGE, OTHER), (TRUTH, OTHER_TRUTH) = voronoi_mosaics(UNSEEN, 2, seed=1, regions=6)
TRUTH, OTHER_TRUTH = TRUTH + 1, OTHER_TRUTH + 1

fit = functools.partial(jaxtex.fit, backbone=None)
fit_textures = functools.partial(jaxtex.fit_textures, backbone=None)


def scribbles(truth, step=32):
    lines = (np.indices(truth.shape) % step == step // 2).any(0)
    return np.where(lines, truth, 0)
