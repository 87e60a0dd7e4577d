"""Figures of images and labels, in the colours of the label files. Names are never markup."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from jaxtex.data.atomic import replacing
from jaxtex.data.colours import class_colours, colourise, display_range, viewable

_PANEL_INCHES = 3.2
_LEGEND_ROWS = 12


def show_image(axes: Axes, image: Any, title: str = "") -> None:
    """Draws an image of any type and channel count, without ticks."""
    image = np.asarray(image)
    axes.imshow(viewable(image, *display_range(image)), interpolation_stage="rgba")
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, parse_math=False)


def show_labels(
    axes: Axes, labels: Any, ids: Sequence[int], title: str = "", *, colour_ids: bool = False
) -> None:
    """Draws labels. `ids` are all of the model's, so that a class has one colour throughout."""
    show_image(axes, colourise(np.asarray(labels), ids, colour_ids=colour_ids), title)


def add_legend(figure: Figure, names: Mapping[int, str], *, colour_ids: bool = False) -> None:
    """Lists the classes to the right of a figure that has a constrained layout."""
    colours = class_colours(list(names), colour_ids=colour_ids) / 255
    legend = figure.legend(
        [Patch(color=colour) for colour in colours],
        [""] * len(names),
        loc="outside right center",
        ncols=math.ceil(len(names) / _LEGEND_ROWS),
        frameon=False,
    )
    # Set afterwards, since matplotlib hides labels that start with an underscore.
    for text, name in zip(legend.get_texts(), names.values(), strict=True):
        text.set(text=name, parse_math=False)


def comparison(
    image: Any, labels: Mapping[str, Any], names: Mapping[int, str], *, colour_ids: bool = False
) -> Figure:
    """An image, label images beside it, and a legend.

    Args:
      image: (H, W) or (H, W, C).
      labels: (H, W) ids, by the title of their panel.
      names: the name of each class, by id, in the order of `model.ids`.
      colour_ids: whether the ids are 0xRRGGBB.
    """
    width = _PANEL_INCHES * (1 + len(labels)) + 1.6 * math.ceil(len(names) / _LEGEND_ROWS)
    figure = Figure((width, _PANEL_INCHES + 0.4), layout="constrained")
    first, *others = figure.subplots(1, 1 + len(labels), squeeze=False)[0]
    show_image(first, image, "image")
    for axes, (title, panel) in zip(others, labels.items(), strict=True):
        show_labels(axes, panel, list(names), title, colour_ids=colour_ids)
    add_legend(figure, names, colour_ids=colour_ids)
    return figure


def save_figure(path: str | os.PathLike, figure: Figure) -> None:
    """Saves a figure atomically, in the format that the name ends in."""
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=150)
