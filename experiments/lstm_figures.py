"""The figures of the 2D LSTM's experiments."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from jaxtex.mdlstm.training import Point
from jaxtex.plots import add_legend, show_image, show_labels

EXAMPLES = 8


def learning_curves(runs: Mapping[str, Sequence[Point]]) -> Figure:
    """Loss and accuracy against the images seen, with a colour for each run."""
    figure = Figure((10, 4), layout="constrained")
    panels = {"loss": ("cross-entropy of a pixel", 1), "accuracy": ("pixel accuracy, %", 100)}
    for axes, (key, (label, scale)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for index, (name, points) in enumerate(runs.items()):
            seen = [point["images"] for point in points]
            for part, field, style in (
                ("training", key, "--"),
                ("validation", f"validation_{key}", ".-"),
            ):
                values = [scale * point[field] for point in points]
                axes.plot(seen, values, f"C{index}{style}", label=f"{name}, {part}")
        axes.set(xlabel="images seen", ylabel=label)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def examples(images: np.ndarray, labels: Mapping[str, np.ndarray], names: Sequence[str]) -> Figure:
    """The first few mosaics, and under them a row for each stack of class indices."""
    count, ids = min(len(images), EXAMPLES), range(1, len(names) + 1)
    figure = Figure((1.3 * count + 2.2, 1.3 * (1 + len(labels))), layout="constrained")
    grid = figure.subplots(1 + len(labels), count, squeeze=False)
    for index, (top, *others) in enumerate(grid.T):
        show_image(top, images[index])
        for axes, stack in zip(others, labels.values(), strict=True):
            show_labels(axes, stack[index] + 1, ids)
    for axes, title in zip(grid[:, 0], ["mosaic", *labels], strict=True):
        axes.set_ylabel(title)
    add_legend(figure, dict(zip(ids, names, strict=True)))
    return figure
