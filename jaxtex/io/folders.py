"""Finding users' files: listing folders, pairing images with masks, and texture sets."""

import collections
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxtex.errors import InputError
from jaxtex.io.images import read_image

IMAGE_SUFFIXES = frozenset(
    {".png", ".tif", ".tiff", ".btf", ".svs", ".jpg", ".jpeg", ".jfif", ".webp"}
    | {".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm"}
)
# Files of these formats are listed like images, so that each gets an error and none is skipped.
_UNSUPPORTED = frozenset(
    {".heic", ".heif", ".avif", ".jp2", ".czi", ".nd2", ".lif", ".dm3", ".dm4"}
)
_MASK_SUFFIX = re.compile(r"[_\-. ](masks?|labels?|scribbles?|annotations?|annot|truth|gt)$", re.I)


def list_images(path: str | os.PathLike) -> list[Path]:
    """The images directly in a folder, sorted, or the file itself. None at all is an error."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = [entry for entry in _visible(path) if _is_image(entry)] if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: no image files directly in this folder")
    return files


def pair(images: Sequence[Path], masks: Sequence[Path]) -> dict[Path, Path | None]:
    """Maps each image to its mask, or to None if it has none.

    A mask's stem is the image's stem or whole name, perhaps followed by `_mask` or the like. The
    two lists may come from one folder: a file that is another's mask is then left out of the keys.
    An ambiguous match raises `InputError`.
    """
    exact, suffixed = collections.defaultdict(list), collections.defaultdict(list)
    for mask in masks:
        exact[_normalised(mask.stem)].append(mask)
        if _MASK_SUFFIX.search(mask.stem):
            suffixed[_normalised(_MASK_SUFFIX.sub("", mask.stem))].append(mask)
    real = {path: path.resolve() for path in (*images, *masks)}
    pairs: dict[Path, Path | None] = {}
    for image in images:
        pairs[image] = None
        for candidates in (index[key] for key in _mask_stems(image) for index in (exact, suffixed)):
            found = [mask for mask in candidates if real[mask] != real[image]]
            if len(found) > 1:
                raise InputError(f"{image}: both {found[0]} and {found[1]} could be its mask")
            if found:
                pairs[image] = found[0]
                break
    owners: dict[Path, Path] = {}
    for image, match in pairs.items():
        if match and (owner := owners.setdefault(real[match], image)) != image:
            raise InputError(f"{match}: could be the mask of {owner} or of {image}")
    if twin := next((m for m in owners if owners.get(real[owners[m]]) is not None), None):
        raise InputError(f"{twin}: cannot tell the image from its mask; end the mask in _mask")
    return {image: mask for image, mask in pairs.items() if real[image] not in owners}


def pair_paths(images: str | os.PathLike, masks: str | os.PathLike) -> dict[Path, Path | None]:
    """Pairs two files whatever their names, and otherwise as `pair` does."""
    if Path(images).is_file() and Path(masks).is_file():
        return {Path(images): Path(masks)}
    return pair(list_images(images), list_images(masks))


def texture_files(folder: str | os.PathLike) -> dict[str, list[Path]]:
    """The files of each class, in name order.

    Each entry of the folder is a class: one image, or a subfolder with images at any depth.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; it should hold a file or a folder per class")
    classes: dict[str, list[Path]] = collections.defaultdict(list)
    for entry in _visible(folder):
        if files := _all_images(entry):
            classes[entry.name if entry.is_dir() else entry.stem] += files
    if len(classes) < 2:
        raise InputError(
            f"{folder}: needs a file or a folder for each of at least two classes, "
            f"but has {len(classes)}"
        )
    return dict(sorted(classes.items()))


def read_textures(folder: str | os.PathLike) -> dict[str, list[np.ndarray]]:
    """Reads texture samples for `fit_textures`.

    Args:
      folder: holds one image, or one subfolder of images at any depth, for each class. The file's
        stem or the subfolder's name is the class's name. Hidden files are skipped.

    Returns:
      For each class name, in name order, its images as `read_image` gives them.

    Raises:
      InputError: if it is not a folder, has fewer than two classes, or an image cannot be read.
    """
    return {name: [read_image(f) for f in files] for name, files in texture_files(folder).items()}


def _visible(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES | _UNSUPPORTED and not path.is_dir()


def _all_images(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for entry in _visible(path) for file in _all_images(entry)]
    return [path] if _is_image(path) else []


def _mask_stems(image: Path) -> list[str]:
    """The stems that an image's mask may have. For `a.ome.tif` and `a.tif.png`, `a` is one too."""
    inner = Path(image.stem)
    has_two_suffixes = inner.suffix.lower() in IMAGE_SUFFIXES | {".ome"}
    return [
        _normalised(key)
        for key in (image.name, image.stem, inner.stem if has_two_suffixes else image.stem)
    ]


def _normalised(name: str) -> str:
    """A name in one Unicode form, because macOS and other systems encode accents differently."""
    return unicodedata.normalize("NFC", name)
