"""areas.csv: how many pixels of each image each class covers, and what share that is."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxtex.errors import InputError
from jaxtex.io.atomic import replacing
from jaxtex.metrics import confusion

HEADER = ["image", "labels", "id", "class", "pixels", "share", "novel_share"]
_FIRST_HEADER = HEADER[:-1]  # The header that version 0.1 wrote.


def pixel_counts(labels: np.ndarray) -> dict[int, int]:
    """How many pixels have each id."""
    return {id_: count for (id_, _), count in confusion(labels, labels).pairs.items()}


class AreaTable:
    """A CSV with a row for each class in each label file. Rows of earlier runs are kept."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[str, list[list[str]]] = {}
        if not path.exists():
            return
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            header, *rows = [row for row in csv.reader(file) if row] or [[]]
        if header not in (HEADER, _FIRST_HEADER) or any(len(row) != len(header) for row in rows):
            raise InputError(
                f"{path}: not a table that jaxtex wrote; move it, or choose another --out"
            )
        for row in rows:
            self._rows.setdefault(row[1], []).append(row + [""] * (len(HEADER) - len(row)))

    def put(
        self, image: Path, labels: str, counts: Mapping[tuple[str, str], int], novel: float | None
    ) -> None:
        """Sets the rows of one label file.

        Args:
          image: the file that was segmented.
          labels: the label file's name.
          counts: the pixels of each (id, class name).
          novel: the share of all those pixels that are novel, if the model can tell.
        """
        total = sum(counts.values())
        self._rows[_safe_cell(labels)] = [
            [
                _safe_cell(image.name),
                _safe_cell(labels),
                id_,
                _safe_cell(name),
                str(n),
                f"{n / total:.6f}",
                "" if novel is None else f"{novel:.6f}",
            ]
            for (id_, name), n in counts.items()
        ]

    def save(self) -> None:
        """Writes the table, if it has rows."""
        rows: Sequence[list[str]] = [row for key in sorted(self._rows) for row in self._rows[key]]
        if rows:
            with (
                replacing(self._path) as path,
                path.open("w", encoding="utf-8", newline="") as file,
            ):
                csv.writer(file).writerows([HEADER, *rows])


def _safe_cell(name: str) -> str:
    """A name as a cell. One that a spreadsheet would run as a formula gets a leading quote."""
    name = name.encode(errors="backslashreplace").decode()
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
