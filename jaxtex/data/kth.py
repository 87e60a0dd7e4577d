"""KTH-TIPS2-a (Mallikarjuna et al.): 11 materials, each as 4 physical samples at many scales."""

import itertools
import os
from pathlib import Path

from jaxtex.errors import InputError

MATERIALS = (
    "aluminium_foil",
    "brown_bread",
    "corduroy",
    "cork",
    "cotton",
    "cracker",
    "lettuce_leaf",
    "linen",
    "white_bread",
    "wood",
    "wool",
)
SAMPLES = ("sample_a", "sample_b", "sample_c", "sample_d")
ARCHIVE = "https://www.csc.kth.se/cvap/databases/kth-tips/kth-tips2-a_col_200x200.tar"


def locate(folder: str | os.PathLike) -> Path:
    """The checked folder of materials, given it or the folder that the archive was unpacked in."""
    unpacked = Path(folder, "KTH-TIPS2-a")
    root = unpacked if unpacked.is_dir() else Path(folder)
    for material, sample in itertools.product(MATERIALS, SAMPLES):
        if not any((root / material / sample).glob("*.png")):
            raise InputError(f"{root}: no images in {material}/{sample}; unpack {ARCHIVE} there")
    return root
