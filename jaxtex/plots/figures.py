"""Figures of images and labels, in the colours of the label files.

Titles and class names are drawn as plain text, so that a `$` in one is not read as mathematics.
"""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from jaxtex.errors import InputError
from jaxtex.plots.colours import class_colours, colourise
from jaxtex.plots.display import display_range, to_rgb8

_PANEL_INCHES = 3.2
_LEGEND_ROWS = 12


@runtime_checkable
class Classes(Protocol):
    """What a figure needs of a `jaxtex.Model`."""

    @property
    def ids(self) -> Sequence[int]: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def colour_ids(self) -> bool: ...


class _NotebookFigure(Figure):
    """A figure that a notebook can show even if pyplot has not been started."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def show_image(axes: Axes, image: Any, title: str = "") -> None:
    """Draws an image of any type and channel count, without ticks."""
    image = np.asarray(image)
    axes.imshow(to_rgb8(image, *display_range(image)), interpolation_stage="rgba")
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


def comparison(image: Any, labels: Any, names: Classes | Mapping[int, str]) -> Figure:
    """Draws an image, with label images beside it and a legend of the classes.

    Args:
      image: (H, W) or (H, W, C).
      labels: (H, W) ids, or a dict of such arrays by the title of their panel. A value that is not
        a class is drawn black.
      names: the model, or the name of each class by id, in the order of `model.ids`.

    Returns:
      A matplotlib figure. A notebook shows it, and its `savefig` saves it.

    Raises:
      InputError: if any labels are not (H, W).
    """
    colour_ids = False
    if not isinstance(names, Mapping):
        colour_ids, names = names.colour_ids, dict(zip(names.ids, names.names, strict=True))
    labels = labels if isinstance(labels, Mapping) else {"labels": labels}
    if wrong := [np.shape(panel) for panel in labels.values() if np.ndim(panel) != 2]:
        raise InputError(f"labels are (H, W) ids, not {wrong[0]}")
    width = _PANEL_INCHES * (1 + len(labels)) + 1.2 * math.ceil(len(names) / _LEGEND_ROWS)
    panel_height = _PANEL_INCHES * min(np.shape(image)[0] / np.shape(image)[1], 1)
    height = max(panel_height, 0.22 * min(len(names), _LEGEND_ROWS)) + 0.4
    figure = _NotebookFigure((width, height), layout="constrained")
    first, *others = figure.subplots(1, 1 + len(labels), squeeze=False)[0]
    show_image(first, image, "image")
    for axes, (title, panel) in zip(others, labels.items(), strict=True):
        show_labels(axes, panel, list(names), title, colour_ids=colour_ids)
    add_legend(figure, names, colour_ids=colour_ids)
    return figure
