"""What a run writes for people: tables, figures, and a report.md that is made of them."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, assert_never
from urllib.parse import quote

from matplotlib.figure import Figure
from ml_collections import ConfigDict

from experiments.common import runner
from jaxtex.io import atomic
from jaxtex.io.atomic import write_text


class Heading(NamedTuple):
    text: str


class Table(NamedTuple):
    """A file from `write_table`, named relative to the work folder."""

    file: str


class Picture(NamedTuple):
    """A file from `write_figure`, named relative to the work folder."""

    file: str
    caption: str


Part = Heading | Table | Picture | str


def escaped(text: object) -> str:
    """Escapes text as one line of Markdown, so that none of it is read as markup."""
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(str(text).split()))


def number(value: float | None) -> str:
    """A table's cell with one decimal, or with a dash if the value is None or NaN."""
    return "-" if value is None or math.isnan(value) else f"{value:z.1f}"


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes and prints a Markdown table, whose cells stay plain text."""
    lines = [header, ["---"] * len(header), *rows]
    text = "".join(f"| {' | '.join(map(escaped, cells))} |\n" for cells in lines)
    if runner.is_writer():
        write_text(path, text)
        print(text)


def write_figure(path: Path, figure: Figure) -> None:
    if runner.is_writer():
        atomic.write_figure(path, figure)


def _markdown(part: Part, workdir: Path) -> str:
    match part:
        case Heading(text):
            return f"## {escaped(text)}"
        case Table(file):
            return (workdir / file).read_text(encoding="utf-8").strip()
        case Picture(file, caption):
            return f"![{escaped(file)}]({quote(file)})\n\n*{escaped(caption)}*"
        case str():
            return escaped(part)
    assert_never(part)


def write(config: ConfigDict, workdir: Path, title: str, parts: Iterable[Part]) -> None:
    """Writes the parts in order, then the run's record. A string is a paragraph of plain text."""
    if not runner.is_writer():
        return
    blocks = [
        f"# {escaped(title)}",
        *(_markdown(part, workdir) for part in [*parts, Heading("The run")]),
        f"```json\n{json.dumps(runner.run_record(config), indent=2)}\n```",
    ]
    write_text(workdir / "report.md", "\n\n".join(blocks) + "\n")
    print(f"Wrote {workdir / 'report.md'}")
