"""The Berkeley Segmentation Dataset (Martin et al., 2001): photos that people cut into regions."""

import os
from pathlib import Path

import numpy as np
from scipy import io

from jaxtex.errors import InputError
from jaxtex.io.images import read_image

ARCHIVE = "http://www.eecs.berkeley.edu/Research/Projects/CS/vision/grouping/BSR/BSR_bsds500.tgz"


def read(folder: str | os.PathLike, number: int, person: int) -> tuple[np.ndarray, np.ndarray]:
    """A photo, and one person's regions of it, with ids from 1. People count from 0.

    The files may be at any depth in the folder, as they are in the unpacked archive.
    """
    advice = f"unpack {ARCHIVE} in {folder}"

    def find(name: str) -> Path:
        if found := sorted(Path(folder).rglob(name)):
            return found[0]
        raise InputError(f"{folder}: has no {name}; {advice}")

    photo, truth = find(f"{number}.jpg"), find(f"{number}.mat")
    try:
        return read_image(photo), io.loadmat(truth)["groundTruth"][0, person]["Segmentation"][0, 0]
    except (OSError, ValueError, LookupError, io.matlab.MatReadError) as error:
        raise InputError(f"{folder}: cannot read image {number} ({error}); {advice}") from error
