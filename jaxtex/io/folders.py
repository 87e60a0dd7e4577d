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
# Listed too, so that they are refused by name and not passed over in silence.
_UNSUPPORTED = frozenset(
    {".heic", ".heif", ".avif", ".jp2", ".czi", ".nd2", ".lif", ".dm3", ".dm4"}
)
_MASK_SUFFIX = re.compile(r"[_\-. ](masks?|labels?|scribbles?|annotations?|annot|truth|gt)$", re.I)


def list_images(path: str | os.PathLike) -> list[Path]:
    """A file itself, or the images directly in a folder, by name. There is at least one."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = [entry for entry in _visible(path) if _is_image(entry)] if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: no image files directly in this folder")
    return files


def pair(images: Sequence[Path], masks: Sequence[Path]) -> dict[Path, Path | None]:
    """Finds each image's mask: it has the image's stem or name, perhaps with `_mask` or the like.

    The two lists may come from one folder. A file that is another's mask is then not an image.
    """
    exact, suffixed = collections.defaultdict(list), collections.defaultdict(list)
    for mask in masks:
        exact[_plain(mask.stem)].append(mask)
        if _MASK_SUFFIX.search(mask.stem):
            suffixed[_plain(_MASK_SUFFIX.sub("", mask.stem))].append(mask)
    real = {path: path.resolve() for path in (*images, *masks)}
    pairs: dict[Path, Path | None] = {}
    for image in images:
        pairs[image] = None
        for candidates in (index[key] for key in _keys(image) for index in (exact, suffixed)):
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
    """The files of each class, in name order: a class is a file, or a folder at any depth."""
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
    """Reads a folder with a file, or a folder of files, per class, for `fit_textures`."""
    return {name: [read_image(f) for f in files] for name, files in texture_files(folder).items()}


def _visible(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES | _UNSUPPORTED and not path.is_dir()


def _all_images(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for entry in _visible(path) for file in _all_images(entry)]
    return [path] if _is_image(path) else []


def _keys(image: Path) -> list[str]:
    """What a mask's stem may be. `a.ome.tif` and the result `a.tif.png` also answer to `a`."""
    inner = Path(image.stem)
    double = inner.suffix.lower() in IMAGE_SUFFIXES | {".ome"}
    return [_plain(key) for key in (image.name, image.stem, inner.stem if double else image.stem)]


def _plain(name: str) -> str:
    """macOS and other systems spell accents with different code points."""
    return unicodedata.normalize("NFC", name)
