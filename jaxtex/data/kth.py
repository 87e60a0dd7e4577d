"""KTH-TIPS2-a (Mallikarjuna et al.): 11 materials, each as 4 physical samples at many scales."""

import itertools
import os
import shlex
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
MD5 = "911eb17220748fa36e6524aea71db7d7"
_FOLDER = "KTH-TIPS2-a"  # All that the archive holds is in here.


def locate(folder: str | os.PathLike) -> Path:
    """Finds the folder of materials, and checks that each physical sample has images.

    `folder` is that folder, or the one that the archive was unpacked in.
    """
    unpacked = Path(folder, _FOLDER)
    root = unpacked if unpacked.is_dir() else Path(folder)
    for material, sample in itertools.product(MATERIALS, SAMPLES):
        if not any((root / material / sample).glob("*.png")):
            raise InputError(
                f"{root}: no images in {material}/{sample}; unpack {ARCHIVE} there, "
                f"or run: python -m experiments.fetch_kth {shlex.quote(str(root))}"
            )
    return root


def fetch(folder: str | os.PathLike) -> Path:
    """Downloads KTH-TIPS2-a, checks its MD5 and unpacks it.

    The archive stays in the user's cache, so a second call downloads nothing.

    Args:
      folder: where to unpack it. Unless it is named KTH-TIPS2-a, it gets a subfolder of that name.

    Returns:
      The folder that holds the 11 materials.

    Raises:
      InputError: if the download, the checksum or the unpacking fails.
    """
    import pooch  # Only a download needs it.

    folder = Path(folder).absolute()
    unpack = pooch.Untar(extract_dir=folder.parent if folder.name == _FOLDER else folder)
    try:
        pooch.retrieve(ARCHIVE, f"md5:{MD5}", path=pooch.os_cache("jaxtex"), processor=unpack)
    except (OSError, ValueError) as error:
        raise InputError(f"could not fetch {ARCHIVE} into {folder}: {error}") from error
    return locate(folder)
