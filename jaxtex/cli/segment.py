"""`jaxtex segment`: runs a `Job` over a batch of images, and goes on past those that fail."""

import argparse
import contextlib
import errno
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np

from jaxtex import backend
from jaxtex.cli.area_table import AreaTable
from jaxtex.cli.cache import keep_compilations
from jaxtex.cli.console import USER_ERRORS, complain, file_bar, note, say
from jaxtex.cli.destinations import EXTRAS, result_stems
from jaxtex.cli.job import Input, Job
from jaxtex.cli.selection import Selection
from jaxtex.core.ids import label_type
from jaxtex.core.segmenter import DEFAULT_MEMORY
from jaxtex.errors import InputError, naming
from jaxtex.features.backbones import MissingWeightsError
from jaxtex.io import outputs
from jaxtex.io.folders import list_images
from jaxtex.model.model import Model, load

_WAIT_FOR_OTHERS = 7 * 24 * 3600  # Seconds that a finished process waits for the slower ones.
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run(args: argparse.Namespace) -> int:
    if args.distributed:
        _join_processes()
    keep_compilations()
    model = load(args.model)
    memory = DEFAULT_MEMORY if args.memory is None else args.memory
    with naming("--classes"):
        model.allowed(args.classes)  # Reports an unknown class once, not for each image.
    job = Job(model, args.classes, memory, Selection(args.crop, args.region))
    images, endings = _images(args.images, args.out), _endings(model, args)
    stems = result_stems(images, args.out, list(endings.values()))
    rank, processes = jax.process_index(), jax.process_count()
    own_images = images[rank::processes]
    args.out.mkdir(parents=True, exist_ok=True)
    table = AreaTable(args.out / ("areas.csv" if processes == 1 else f"areas-{rank}.csv"))
    failed = 0
    try:
        for path, reading in zip(
            file_bar(own_images, "segmenting"), _read_ahead(job.read, own_images), strict=True
        ):
            files = {kind: args.out / (stems[path] + end) for kind, end in endings.items()}
            try:
                found = job.write(reading.result(), files)
            except USER_ERRORS as error:
                if isinstance(error, OSError) and error.errno in _DISK_FULL:
                    raise
                if isinstance(error.__cause__, MissingWeightsError):  # Every image would fail.
                    raise error.__cause__ from None
                failed += 1
                complain(error if not isinstance(error, MemoryError) else _too_large(path))
            else:
                table.put(path, files["labels"].name, found.counts, found.novel)
                say(files["labels"])
                for doubt in found.doubts:
                    note(f"{path}: {doubt}")
    except BaseException:
        with contextlib.suppress(OSError):  # The first error is the one to report.
            table.save()
        raise
    table.save()
    if failed and len(own_images) > 1:
        note(f"{failed} of {len(own_images)} images failed")
    return int(failed > 0)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: out of memory; try a smaller --memory or a --crop")


def _join_processes() -> None:
    jax.config.update("jax_cpu_collectives_implementation", None)  # They exchange no arrays.
    backend.join_cluster(shutdown_timeout_seconds=_WAIT_FOR_OTHERS)


def _endings(model: Model, args: argparse.Namespace) -> dict[str, str]:
    """For each kind of result that is wanted, what follows the stem in its file name."""
    needs_tiff = not model.colour_ids and np.dtype(label_type(model.ids)).itemsize > 2
    endings = {"labels": ".tif" if needs_tiff else f".{args.format}"}
    for extra in EXTRAS:
        if getattr(args, extra):
            endings[extra] = f"_{extra}.{'tif' if extra == 'probabilities' else args.format}"
    return endings


def _images(paths: Sequence[Path], out: Path) -> list[Path]:
    """The input files, without repeats. A missing one is kept, so that it fails on its own."""
    images: dict[Path, Path] = {}
    for path in paths:
        files = list_images(path) if path.is_dir() else [path]
        if path.resolve() == out.resolve():
            files = [file for file in files if not outputs.is_result(file)]
        images |= {file.parent.resolve() / file.name: file for file in files}
    if not images:
        raise InputError(f"{out}: it holds only results of jaxtex; choose another --out")
    return list(images.values())


def _read_ahead(read: Callable[[Path], Input], paths: Sequence[Path]) -> Iterator[Future[Input]]:
    """Yields the reading of each file in turn, and has the next one read in the background."""
    with ThreadPoolExecutor(1) as pool:
        readings = itertools.chain((pool.submit(read, path) for path in paths), [None])
        yield from (current for current, _ in itertools.pairwise(readings) if current)
