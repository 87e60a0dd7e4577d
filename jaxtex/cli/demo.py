"""`jaxtex demo`: trains on the top half of each texture, and segments a mosaic of bottom halves."""

import argparse
import math
import shlex
from pathlib import Path

import numpy as np

from jaxtex.cli.arguments import DEMO_BACKBONE, method_options, parser
from jaxtex.cli.console import say
from jaxtex.cli.train import train
from jaxtex.data.mosaics import voronoi_mosaics
from jaxtex.data.synthetic import synthetic_textures
from jaxtex.errors import InputError, naming
from jaxtex.io.atomic import write_figure
from jaxtex.io.folders import texture_files
from jaxtex.io.images import read_image
from jaxtex.io.outputs import is_result, write_labels, write_png_or_tiff
from jaxtex.metrics import accuracy
from jaxtex.model.intensities import IntensityRange, as_image
from jaxtex.model.registry import setting_types
from jaxtex.plots.figures import comparison

_HEIGHT, _WIDTH = 256, 512
_REGIONS = 6
_FILES_PER_CLASS = 8  # The most files that are read for one class.


def run(args: argparse.Namespace) -> int:
    out: Path = args.out
    if args.textures:
        textures = _read(args.textures, out)
    else:
        textures = {name: [t] for name, t in synthetic_textures(_WIDTH, args.seed).items()}
    _clear(out)
    for name, images in textures.items():
        for number, image in enumerate(images, 1):
            write_png_or_tiff(out / "samples" / name / str(number), image[: len(image) // 2])
    training = ["train", f"--textures={out / 'samples'}", f"--out={out / 'demo.npz'}"]
    training += _method_arguments(args)
    model = train(parser().parse_args(training))

    unseen = [_bottom_half(images[0], model.intensities) for images in textures.values()]
    (mosaic,), (indices,) = voronoi_mosaics(np.stack(unseen), 1, args.seed, _REGIONS)
    truth, result = np.take(model.ids, indices), model.segment(mosaic)
    mosaic_file = write_png_or_tiff(out / "mosaic", mosaic)
    write_labels(out / "truth.png", truth, model.ids)
    shown = {"truth": truth, f"{model.method}: {accuracy(result, truth):.1%} right": result}
    write_figure(out / "demo.png", comparison(mosaic, shown, model))

    say(f"accuracy: {accuracy(result, truth):.2%}")
    say(f"picture: {out / 'demo.png'}")
    say("the same job by hand:")
    for command in (
        training,
        ["segment", out / "demo.npz", mosaic_file, "--out", out / "labels"],
        ["evaluate", out / "labels" / "mosaic.png", out / "truth.png"],
    ):
        say(f"  jaxtex {shlex.join(map(str, command))}")
    return 0


def _method_arguments(args: argparse.Namespace) -> list[str]:
    """The arguments that make `train` use the demo's method and settings."""
    options = {"method": args.method, **method_options(args)}
    if "backbone" in setting_types(args.method) and "backbone" not in dict(args.set):
        options.setdefault("backbone", DEMO_BACKBONE)
    named = [f"--{key}={value}" for key, value in options.items()]
    return named + [f"--set={key}={value!r}" for key, value in args.set]


def _read(folder: Path, out: Path) -> dict[str, list[np.ndarray]]:
    source, target = folder.resolve(), out.resolve()
    if target.is_relative_to(source) or source.is_relative_to(target / "samples"):
        raise InputError(f"{out}: the demo would write among its textures; choose another --out")
    return {
        name: [_read_one(file) for file in files[:: math.ceil(len(files) / _FILES_PER_CLASS)]]
        for name, files in texture_files(folder).items()
    }


def _read_one(file: Path) -> np.ndarray:
    image = read_image(file)
    with naming(file):
        if len(image) < 2:
            raise InputError("one row cannot be cut into halves")
        return as_image(image).read()


def _clear(out: Path) -> None:
    """Removes an earlier demo's images, and refuses to touch any others."""
    samples = [file for file in out.glob("samples/**/[!.]*") if file.is_file()]
    named = [out / name for name in ("mosaic.png", "mosaic.tif", "truth.png")]
    files = samples + [file for file in named if file.exists()]
    if foreign := [file for file in files if not is_result(file)]:
        raise InputError(f"{foreign[0]}: not from an earlier demo; choose another --out")
    for file in files:
        file.unlink()


def _bottom_half(image: np.ndarray, intensities: IntensityRange) -> np.ndarray:
    """The part that training did not see, cut or repeated to the mosaic's size."""
    half = np.atleast_3d(image[len(image) // 2 :])
    half = half.take(range(_HEIGHT), 0, mode="wrap").take(range(_WIDTH), 1, mode="wrap")
    return intensities.conform(as_image(half), training=True).read()
