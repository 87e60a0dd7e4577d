"""What the commands print: results to standard output, all else to standard error."""

import contextlib
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from tqdm import tqdm

from jaxtex.errors import InputError

USER_ERRORS = (InputError, OSError, MemoryError)
_MANY_FILES = 10
_MANY_PIXELS = 2**22

T = TypeVar("T")


def file_bar(files: Collection[T], description: str) -> Iterable[T]:
    """A progress bar over files. It is shown from 2 files on a terminal, and from 10 in a log."""
    shown = len(files) >= (2 if sys.stderr.isatty() else _MANY_FILES)
    return tqdm(files, description, unit="file", mininterval=0.5, disable=not shown)


def tile_bar(
    tiles: Iterable[tuple[tuple[slice, slice], T]], pixels: int, name: str
) -> Iterator[tuple[tuple[slice, slice], T]]:
    """A progress bar over the (region, values) tiles of one image, if that is large."""
    options = {"unit": "px", "unit_scale": True, "mininterval": 0.5, "leave": False}
    with tqdm(desc=printable(name), total=pixels, disable=pixels < _MANY_PIXELS, **options) as bar:
        for (rows, columns), values in tiles:
            yield (rows, columns), values
            bar.update((rows.stop - rows.start) * (columns.stop - columns.start))


def printable(text: object) -> str:
    """Spells out line breaks and control codes, which a file's or a class's name may hold."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(text: object = "") -> None:
    """Prints a line of results, whatever the terminal's encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    with tqdm.external_write_mode() if sys.stdout.isatty() else contextlib.nullcontext():
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def note(text: object) -> None:
    """Prints a line to standard error, clear of any progress bar."""
    tqdm.write(f"jaxtex: {printable(text)}", sys.stderr)


def complain(error: Exception) -> None:
    """Prints one line that names the file and the cause."""
    if isinstance(error, OSError) and error.filename:
        note(f"error: {error.filename}: {error.strerror}")
    elif isinstance(error, MemoryError):
        note("error: out of memory")
    else:
        note(f"error: {error}")


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints aligned columns."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())
