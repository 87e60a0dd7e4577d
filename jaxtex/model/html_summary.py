"""The table that a notebook shows for a model.

Names are escaped and hidden from MathJax, so that none is read as HTML or as a formula.
"""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

_CELL = 'style="text-align: left; vertical-align: top"'


def html_summary(
    summary: Mapping[str, str],
    classes: Sequence[str],
    colours: np.ndarray,
    accuracy: Sequence[str],
) -> str:
    """A table of `summary`, in which each class has its colour and any estimated accuracy."""
    entries = [
        f'<span style="color: #{bytes(colour).hex()}">&#9632;</span> {escape(name)}'
        for name, colour in zip(classes, colours, strict=True)
    ]
    for index, share in enumerate(accuracy):
        entries[index] += f" (estimated accuracy {share})"
    cells = {key: escape(value) for key, value in summary.items()}
    cells["classes"] = "<br>".join(entries)
    rows = (f"<tr><th {_CELL}>{escape(k)}</th><td {_CELL}>{v}</td></tr>" for k, v in cells.items())
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'
