"""`jaxtex info`: describes a model file."""

import argparse
from collections.abc import Mapping

from jaxtex.cli.console import say, say_table
from jaxtex.core.ids import id_text
from jaxtex.model.model import ACCURACY, Model, load


def run(args: argparse.Namespace) -> int:
    describe(load(args.model))
    return 0


def describe(model: Model, shares: Mapping[int, float] | None = None) -> None:
    """Prints what the fit chose, and a table of the classes."""
    for key, value in model.summary().items():
        if key not in ("classes", ACCURACY):
            say(f"{key}: {value}")
    columns = {
        "id": [id_text(id_, model.colour_ids) for id_ in model.ids],
        "class": list(model.names),
        "share": [f"{shares[id_]:.1%}" for id_ in model.ids] if shares else [],
        ACCURACY: model.accuracy_texts,
    }
    known = {title: column for title, column in columns.items() if column}
    say_table(list(known), list(zip(*known.values(), strict=True)))
