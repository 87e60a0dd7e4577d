"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import argparse
import ast
import re
from pathlib import Path
from typing import Any, NoReturn

from jaxtex.cli.console import printable
from jaxtex.model.registry import DEFAULT_METHOD, method_names

DEMO_BACKBONE = "none"
"""The demo needs no download unless it is told to use a backbone."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def class_id(text: str) -> int:
    """Parses `7` or `#ff0000`."""
    return int(text[1:], 16) if text.startswith("#") else int(text)


def _name(text: str) -> tuple[int, str]:
    if not (match := re.fullmatch(r"(-?\d+|#[0-9a-f]{6})=(.+)", text, re.I | re.S)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1=pore or #ff0000=pore")
    return class_id(match[1]), match[2]


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not like window=31")
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return key, value


def _crop(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+,\d+,[1-9]\d*,[1-9]\d*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0,0,1024,700")
    return tuple(map(int, text.split(",")))


def _memory(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([MG])i?B?", text, re.I)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 512M or 2G")
    return int(float(match[1]) * 2 ** (20 if match[2] in "mM" else 30))


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2147483647")
    return int(text)


def _add_method(command: argparse.ArgumentParser, backbone: str) -> None:
    add = command.add_argument_group("method").add_argument
    add("--method", choices=method_names(), default=DEFAULT_METHOD, help="default: %(default)s")
    add("--seed", type=_seed, default=0, help="default: %(default)s")
    add("--backbone", metavar="dinov2|convnext|none|DIR",
        help=f"the pretrained network of af-plus; default: {backbone}")  # fmt: skip
    add("--window", type=int, help="side of the window, in pixels; odd")
    add("--steps", type=int, help="training steps")
    add("--set", type=_setting, action="append", default=[], metavar="KEY=VALUE",
        help="any other setting of the method; repeatable")  # fmt: skip


def method_options(args: argparse.Namespace) -> dict[str, int | str]:
    """The settings that have options of their own, and were given."""
    options = {key: getattr(args, key) for key in ("seed", "backbone", "window", "steps")}
    return {key: value for key, value in options.items() if value is not None}


def _add_area(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("leaving out a data bar or a border").add_argument
    add("--crop", type=_crop, metavar="X,Y,W,H", help="use only this rectangle")
    add("--region", type=Path, metavar="PATH", help="use only where this mask, or each, is not 0")


def _add_demo(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--textures", type=Path, metavar="DIR", help="default: six generated textures")
    add("--out", type=Path, default=Path("jaxtex-demo"), metavar="DIR", help="default: %(default)s")
    _add_method(command, DEMO_BACKBONE)


def _add_train(command: argparse.ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group(required=True).add_argument
    add("--textures", type=Path, metavar="DIR", help="a file, or a folder of files, per class")
    add("--images", type=Path, metavar="PATH", help="an image or a folder of images")
    add = command.add_mutually_exclusive_group().add_argument
    add("--scribbles", type=Path, metavar="PATH", help="sparse labels; 0 is unlabelled")
    add("--masks", type=Path, metavar="PATH", help="dense labels; every value is a class")
    add = command.add_argument
    add("--out", type=Path, required=True, metavar="MODEL", help="the model file to write")
    add("--ignore", type=class_id, metavar="V", help="a value that is not a class")
    add("--name", type=_name, action="append", default=[], metavar="ID=NAME", help="repeatable")
    add("--names", type=Path, metavar="FILE", help="a class name on each line, from id 0")
    _add_area(command)
    _add_method(command, "dinov2")


def _add_segment(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", type=Path, metavar="MODEL")
    add("images", type=Path, nargs="+", metavar="IMAGE_OR_DIR")
    add("--out", type=Path, required=True, metavar="DIR", help="gets <stem>.png and areas.csv")
    add("--overlay", action="store_true", help="also write <stem>_overlay.png")
    add("--probabilities", action="store_true", help="also write <stem>_probabilities.tif")
    add("--uncertainty", action="store_true", help="also write <stem>_uncertainty.png")
    add("--format", choices=("png", "tif"), default="png", help="tif keeps the pixel size")
    add("--classes", nargs="+", metavar="CLASS", help="choose only among these ids or names")
    add("--memory", type=_memory, metavar="SIZE", help="working memory, such as 512M; default: 1G")
    add("--distributed", action="store_true", help="share the images among a job's processes")
    _add_area(command)


def _add_evaluate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("predicted", type=Path, metavar="PREDICTED", help="a label file or a folder of them")
    add("truth", type=Path, metavar="TRUTH", help="a mask or a folder of masks")
    add("--ignore", type=class_id, metavar="V", help="a true value that is not scored")
    add("--json", action="store_true", help="print JSON, with scores in 0..1")
    _add_area(command)


def _add_info(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, metavar="MODEL")


def parser() -> argparse.ArgumentParser:
    """The parser of all commands."""
    top = _Parser(prog="jaxtex", description="Fast supervised texture segmentation.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_arguments, purpose in (
        ("demo", _add_demo, "train on textures, segment a mosaic of them and score it"),
        ("train", _add_train, "train a model on texture samples, scribbles or masks"),
        ("segment", _add_segment, "write a label image for each image"),
        ("evaluate", _add_evaluate, "score label images against the truth"),
        ("info", _add_info, "describe a model file"),
    ):
        add_arguments(commands.add_parser(name, help=purpose, description=purpose))
    return top
