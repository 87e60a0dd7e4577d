"""`jaxtex info`: describes a model file."""

import argparse
from collections.abc import Mapping

from jaxtex.cli.console import say, say_table
from jaxtex.core.ids import id_text
from jaxtex.model.model import Model, load


def run(args: argparse.Namespace) -> int:
    describe(load(args.model))
    return 0


def describe(model: Model, shares: Mapping[int, float] | None = None) -> None:
    """Prints what the fit chose, and a table of the classes."""
    for key, value in model.summary().items():
        if key != "classes":
            say(f"{key}: {value}")
    columns = {"share": shares, "estimated accuracy": model.estimated_accuracy()}
    known = {title: column for title, column in columns.items() if column}
    rows = [
        [id_text(id_, model.colour_ids), name, *(f"{c[id_]:.1%}" for c in known.values())]
        for id_, name in zip(model.ids, model.names, strict=True)
    ]
    say_table(["id", "class", *known], rows)
