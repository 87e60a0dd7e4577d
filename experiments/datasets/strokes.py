"""Scripted corrections: the strokes that a person might draw where a model is wrong."""

import numpy as np
from scipy import ndimage
from skimage import measure, morphology

WIDTH = 3


def corrections(wrong: np.ndarray, count: int, length: int) -> np.ndarray:
    """Draws one stroke inside each of the largest wrong regions.

    Args:
      wrong: (H, W), the true id of each pixel that needs correcting, and 0 elsewhere. A region is a
        connected set of pixels with one id.
      count: how many regions get a stroke.
      length: the most pixels that the centre line of a stroke has.

    Returns:
      (H, W) bool, true under the strokes.
    """
    regions = measure.label(wrong, connectivity=1)
    areas = np.bincount(regions.ravel())[1:]
    strokes = np.zeros(wrong.shape, bool)
    for index in np.argsort(-areas, kind="stable")[:count]:
        strokes |= _stroke(regions == index + 1, length)
    return strokes


def _stroke(region: np.ndarray, length: int) -> np.ndarray:
    """The part of a region's skeleton around its deepest point, widened inside the region."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    skeleton = np.argwhere(morphology.skeletonize(region))
    deepest = skeleton[depth[*skeleton.T].argmax()]
    nearest = np.argsort(np.hypot(*(skeleton - deepest).T), kind="stable")[:length]
    line = np.zeros_like(region)
    line[*skeleton[nearest].T] = True
    return ndimage.binary_dilation(line, np.ones((WIDTH, WIDTH))) & region
