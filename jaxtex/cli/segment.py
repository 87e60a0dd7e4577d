"""`jaxtex segment`."""

import argparse
import contextlib
import dataclasses
import errno
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxtex.cli.cache import keep_compilations
from jaxtex.cli.console import USER_ERRORS, complain, file_bar, id_text, note, say
from jaxtex.data import outputs
from jaxtex.data.area import Area, Box
from jaxtex.data.decoding import Resolution
from jaxtex.data.destinations import EXTRAS, result_stems
from jaxtex.data.folders import list_images
from jaxtex.data.images import read_with_resolution
from jaxtex.data.shares import ShareTable, pixel_counts
from jaxtex.errors import InputError, naming
from jaxtex.trained import DEFAULT_MEMORY, Model, load, uncertainty

_WAIT_FOR_OTHERS = 7 * 24 * 3600
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Input(NamedTuple):
    path: Path
    image: np.ndarray
    resolution: Resolution | None
    box: Box
    inside: np.ndarray | None


@dataclasses.dataclass(frozen=True)
class _Job:
    """What is done to every image. `endings` has the end of each wanted output's name."""

    model: Model
    classes: list[int] | None
    memory: int
    area: Area
    endings: dict[str, str]

    def read(self, path: Path) -> _Input:
        image, resolution = read_with_resolution(path)
        return _Input(path, image, resolution, *self.area.locate(path, image.shape))

    def write(self, source: _Input, files: dict[str, Path]) -> dict[tuple[str, str], int]:
        """Segments an image into its files, the labels last. Returns the pixels of each class."""
        ids, colour_ids = self.model.ids, self.model.colour_ids
        blank = next(value for value in (0, *range(255, 0, -1), 256) if value not in ids)
        blank = 0xFFFFFF if blank and colour_ids and 0xFFFFFF not in ids else blank
        kind = outputs.label_type([*ids, blank], colour_ids=colour_ids)
        labels = np.full(source.image.shape[:2], blank, kind)
        with naming(source.path):
            if files.keys() & {"probabilities", "uncertainty"}:
                self._through_probabilities(source, files, labels[source.box])
            else:
                pixels = source.image[source.box]
                labels[source.box] = self.model.segment(pixels, self.classes, self.memory)
        if source.inside is not None:
            labels[source.box][~source.inside] = blank
        if "overlay" in files:
            tinted = outputs.overlay(source.image, labels, ids, colour_ids=colour_ids)
            outputs.write_image(files["overlay"], tinted, source.resolution)
        outputs.write_labels(
            files["labels"], labels, ids, colour_ids=colour_ids, resolution=source.resolution
        )
        counts = pixel_counts(labels)
        classes = zip(ids, self.model.names, strict=True)
        return {(id_text(id_, colour_ids), name): counts.get(id_, 0) for id_, name in classes}

    def _through_probabilities(
        self, source: _Input, files: dict[str, Path], labels: np.ndarray
    ) -> None:
        """Fills the labels of the box, and writes the probabilities and the uncertainty."""
        shape, ids = source.image.shape[:2], np.array(self.model.ids, labels.dtype)
        doubt = np.zeros(shape, np.uint8)
        top, left = (side.start for side in source.box)
        tiles = self.model.probability_tiles(source.image[source.box], self.classes, self.memory)
        with contextlib.ExitStack() as stack:
            write = None
            if path := files.get("probabilities"):
                writer = outputs.probability_writer(
                    path, shape, self.model.names, source.resolution
                )
                write = stack.enter_context(writer)
            for region, shares in tiles:
                labels[region] = ids[shares.argmax(-1)]
                inside = True if source.inside is None else source.inside[region]
                if write:
                    kept = shares * np.atleast_3d(inside)
                    write(top + region[0].start, left + region[1].start, kept)
                if "uncertainty" in files:
                    doubt[source.box][region] = np.round(255 * uncertainty(shares)) * inside
        if "uncertainty" in files:
            outputs.write_image(files["uncertainty"], doubt, source.resolution)


def run(args: argparse.Namespace) -> int:
    if args.distributed:
        _join_processes()
    keep_compilations()
    model = load(args.model)
    memory = DEFAULT_MEMORY if args.memory is None else args.memory
    area = Area(args.crop, args.region)
    job = _Job(model, _classes(model, args.classes), memory, area, _endings(model, args))
    images = _images(args.images, args.out)
    stems = result_stems(images, args.out, list(job.endings.values()))
    rank, processes = jax.process_index(), jax.process_count()
    mine = images[rank::processes]
    args.out.mkdir(parents=True, exist_ok=True)
    table = ShareTable(args.out / ("areas.csv" if processes == 1 else f"areas-{rank}.csv"))
    failed = 0
    try:
        for path, reading in zip(file_bar(mine, "segmenting"), _ahead(job.read, mine), strict=True):
            files = {kind: args.out / (stems[path] + end) for kind, end in job.endings.items()}
            try:
                table.put(path, files["labels"].name, job.write(reading.result(), files))
            except USER_ERRORS as error:
                if isinstance(error, OSError) and error.errno in _DISK_FULL:
                    raise
                failed += 1
                complain(error if not isinstance(error, MemoryError) else _too_large(path))
            else:
                say(files["labels"])
    except BaseException:
        with contextlib.suppress(OSError):  # The first error is the one to report.
            table.save()
        raise
    table.save()
    if failed and len(mine) > 1:
        note(f"{failed} of {len(mine)} images failed")
    return int(failed > 0)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: out of memory; try a smaller --memory or a --crop")


def _join_processes() -> None:
    jax.config.update("jax_cpu_collectives_implementation", None)  # They exchange no arrays.
    try:
        jax.distributed.initialize(shutdown_timeout_seconds=_WAIT_FOR_OTHERS)
    except ValueError as error:
        raise InputError(f"--distributed needs Slurm, Open MPI or a TPU slice: {error}") from error


def _classes(model: Model, wanted: Sequence[str] | None) -> list[int] | None:
    known = {id_text(id_, model.colour_ids): id_ for id_ in model.ids}
    known |= zip(model.names, model.ids, strict=True)
    if unknown := [text for text in wanted or () if text not in known]:
        raise InputError(f"--classes: the model has no {unknown[0]}, only {', '.join(model.names)}")
    return [known[text] for text in wanted] if wanted else None


def _endings(model: Model, args: argparse.Namespace) -> dict[str, str]:
    needs_tiff = not model.colour_ids and outputs.label_type(model.ids) is np.int32
    endings = {"labels": ".tif" if needs_tiff else f".{args.format}"}
    for extra in EXTRAS:
        if getattr(args, extra):
            endings[extra] = f"_{extra}.{'tif' if extra == 'probabilities' else args.format}"
    return endings


def _images(paths: Sequence[Path], out: Path) -> list[Path]:
    """Each input once. One that is missing stays, to be named while the others are done."""
    images: dict[Path, Path] = {}
    for path in paths:
        files = list_images(path) if path.is_dir() else [path]
        if path.resolve() == out.resolve():
            files = [file for file in files if not outputs.is_result(file)]
        images |= {file.parent.resolve() / file.name: file for file in files}
    if not images:
        raise InputError(f"{out}: it holds only results of jaxtex; choose another --out")
    return list(images.values())


def _ahead(read: Callable[[Path], _Input], paths: Sequence[Path]) -> Iterator[Future[_Input]]:
    """Reads the next file while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        readings = itertools.chain((pool.submit(read, path) for path in paths), [None])
        yield from (current for current, _ in itertools.pairwise(readings) if current)
