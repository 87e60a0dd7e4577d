"""`jaxtex train`: fits a model to texture samples, scribbles or masks, and saves it."""

import argparse
import collections
import errno
import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np

from jaxtex.cli.area_table import pixel_counts
from jaxtex.cli.arguments import method_options
from jaxtex.cli.cache import keep_compilations
from jaxtex.cli.console import file_bar, note, say
from jaxtex.cli.info import describe
from jaxtex.cli.selection import Selection
from jaxtex.core.ids import id_text, label_type
from jaxtex.errors import InputError
from jaxtex.io.contents import Resolution
from jaxtex.io.folders import IMAGE_SUFFIXES, list_images, pair_paths, texture_files
from jaxtex.io.images import read_with_resolution
from jaxtex.io.labels import Mask, distinct_ids, read_mask, with_common_ids
from jaxtex.model import pixel_sizes
from jaxtex.model.fitting import fit, fit_textures
from jaxtex.model.model import Model
from jaxtex.model.registry import checked_settings
from jaxtex.progress import bars

_SUSPECT_ZERO_SHARE = 0.75  # Masks with more zeros than this may be scribbles, and get a note.


def run(args: argparse.Namespace) -> int:
    train(args)
    return 0


def train(args: argparse.Namespace) -> Model:
    """Trains, saves and describes a model."""
    _check_options(args)
    keep_compilations()
    model, counts = _from_textures(args) if args.textures else _from_labels(args)
    model.save(args.out)
    total = sum(counts[id_] for id_ in model.ids)
    describe(model, {id_: counts[id_] / total for id_ in model.ids})
    say(f"model: {args.out}")
    return model


def _check_options(args: argparse.Namespace) -> None:
    if args.images and not (args.scribbles or args.masks):
        raise InputError("--images needs --scribbles or --masks")
    for option in ("scribbles", "masks", "ignore", "region", "name", "names"):
        if args.textures and getattr(args, option) not in (None, []):
            raise InputError(f"--{option} goes with --images, not with --textures")
    inputs = [p.resolve() for p in (args.images, args.scribbles, args.masks, args.names) if p]
    if (
        args.out.is_dir()
        or args.out.suffix.lower() in IMAGE_SUFFIXES
        or args.out.resolve() in inputs
    ):
        raise InputError(f"{args.out}: --out is the model file to write, such as model.npz")
    folder = next(parent for parent in args.out.absolute().parents if parent.exists())
    # Checked before training, so that a long fit is not lost for want of a place to save it.
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(errno.EACCES, f"cannot write in {folder}", str(args.out))


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    """The method's settings, checked before any file is read."""
    settings = method_options(args) | dict(args.set)
    checked_settings(args.method, settings)
    return settings


def _from_textures(args: argparse.Namespace) -> tuple[Model, dict[int, int]]:
    settings, files, selection = _settings(args), texture_files(args.textures), Selection(args.crop)
    textures, resolutions = collections.defaultdict(list), {}
    for name, file in file_bar([(key, f) for key in files for f in files[key]], "reading"):
        image, resolutions[file] = read_with_resolution(file)
        textures[name].append(image[selection.locate(file, image.shape)[0]])
    model = fit_textures(
        textures,
        args.method,
        pixel_size=_pixel_size(resolutions),
        sources=files,
        progress=bars,
        **settings,
    )
    counts = [sum(s.shape[0] * s.shape[1] for s in textures[name]) for name in model.names]
    return model, dict(zip(model.ids, counts, strict=True))


def _from_labels(args: argparse.Namespace) -> tuple[Model, dict[int, int]]:
    settings, names, pairs = _settings(args), _names(args), _pairs(args)
    selection, sparse = Selection(args.crop, args.region), bool(args.scribbles)
    examples, resolutions = [], {}
    for file, mask in file_bar(pairs.items(), "reading"):
        image, resolutions[file] = read_with_resolution(file)
        examples.append(selection.cut(file, image, mask, read_mask(mask, scribbles=sparse)))
    images = [image for image, _ in examples]
    masks = with_common_ids([mask for _, mask in examples])
    colour_ids = masks[0].colour_ids
    labels, ignore = _with_one_unlabelled_value(masks, args.ignore)
    counts: collections.Counter[int] = collections.Counter()
    for one in labels:
        counts.update(pixel_counts(one))
    del counts[ignore]
    if unknown := [id_ for id_, _ in args.name if id_ not in counts]:
        raise InputError(f"--name: the labels have no class {id_text(unknown[0], colour_ids)}")
    if args.masks and _SUSPECT_ZERO_SHARE * counts.total() < counts[0] < counts.total():
        note(
            f"0 covers {counts[0] / counts.total():.1%} of the masks and is trained as a class; "
            "if it means unlabelled, pass them as --scribbles"
        )
    model = fit(
        images,
        labels,
        ignore,
        args.method,
        names=names,
        colour_ids=colour_ids,
        pixel_size=_pixel_size(resolutions),
        sources=[f"{image} with {mask}" for image, mask in pairs.items()],
        progress=bars,
        **settings,
    )
    return model, counts


def _pixel_size(resolutions: dict[Path, Resolution | None]) -> float | None:
    """The pixel size of the files that give one. If they disagree, there is none, and a note."""
    sizes = sorted((r.micrometres, file) for file, r in resolutions.items() if r and r.micrometres)
    common = pixel_sizes.common([size for size, _ in sizes])
    if sizes and common is None:
        least, most = (f"{pixel_sizes.as_text(n)} in {file}" for n, file in (sizes[0], sizes[-1]))
        note(f"the pixel size ranges from {least} to {most}, so `segment` will not check it")
    return common


def _pairs(args: argparse.Namespace) -> dict[Path, Path]:
    labels = args.scribbles or args.masks
    found = pair_paths(args.images, labels)
    pairs = {image: mask for image, mask in found.items() if mask}
    unpaired = next((image for image in found if image not in pairs), None)
    if unpaired and (args.masks or not pairs):
        raise InputError(f"{unpaired}: it has no mask of the same name in {labels}")
    if unpaired:
        say(f"training on the {len(pairs)} of {len(found)} images that have scribbles")
    unused = sorted(set(list_images(labels)) - {*found, *pairs.values()})
    if unused and args.images.is_dir():
        note(f"{len(unused)} of the label files match no image, such as {unused[0]}")
    return pairs


def _with_one_unlabelled_value(
    masks: list[Mask], ignore: int | None
) -> tuple[list[np.ndarray], int]:
    """The label arrays and the `ignore` value for `fit`. If none is given, it is an unused id."""
    used = {int(id_) for mask in masks for id_ in distinct_ids(mask.ids)}
    if ignore is None:
        ignore = next(value for value in itertools.count() if value not in used)
    unlabelled = label_type([*used, ignore])(ignore)
    labels = [
        m.ids if m.labelled is None else np.where(m.labelled, m.ids, unlabelled) for m in masks
    ]
    return labels, ignore


def _names(args: argparse.Namespace) -> dict[int, str]:
    try:
        lines = args.names.read_text(encoding="utf-8-sig").splitlines() if args.names else []
    except UnicodeDecodeError as error:
        raise InputError(f"{args.names}: not UTF-8 text; save it as UTF-8") from error
    return dict(enumerate(line.strip() for line in lines)) | dict(args.name)
