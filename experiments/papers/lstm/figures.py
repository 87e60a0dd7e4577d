"""The figures of the 2D LSTM's experiments."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from jaxtex.data.blobs import BlobSet, blob_mosaics, blob_stages
from jaxtex.mdlstm.training import Point
from jaxtex.metrics import area_quality
from jaxtex.plots.figures import add_legend, show_image, show_labels

EXAMPLES = 8  # How many mosaics a figure of results shows.
_GENERATED = 4  # How many mosaics `generation` shows.
_STAGES = "noise", "blurred", "cut at the median", "regions", "classes", "mosaic"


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
        axes.locator_params("x", nbins=4)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def examples(
    images: np.ndarray,
    labels: Mapping[str, np.ndarray],
    names: Sequence[str],
    chosen: Sequence[int] = range(EXAMPLES),
) -> Figure:
    """A column for each chosen mosaic, and a row for each stack of class indices.

    The first stack is the truth. The others have their area quality beneath them.
    """
    chosen, ids = chosen[: len(images)], range(1, len(names) + 1)
    figure = Figure((1.3 * len(chosen) + 2.4, 1.45 * (1 + len(labels))), layout="constrained")
    grid = figure.subplots(1 + len(labels), len(chosen), squeeze=False)
    for index, (top, true, *others) in zip(chosen, grid.T, strict=True):
        truth, *guesses = (stack[index] + 1 for stack in labels.values())
        show_image(top, images[index])
        show_labels(true, truth, ids)
        for axes, guess in zip(others, guesses, strict=True):
            show_labels(axes, guess, ids)
            axes.set_xlabel(f"{area_quality(guess, truth):.0%}", size="small", labelpad=2)
    for axes, title in zip(grid[:, 0], ["mosaic", *labels], strict=True):
        axes.set_ylabel(title.replace(", ", "\n"))
    add_legend(figure, dict(zip(ids, names, strict=True)))
    return figure


def generation(data: BlobSet, side: int) -> Figure:
    """The stages of a few mosaics, from noise to image."""
    ids = range(1, len(data.names) + 1)
    figure = Figure((11.6, 1.5 * _GENERATED + 0.3), layout="constrained")
    grid = figure.subplots(_GENERATED, len(_STAGES), squeeze=False)
    for seed, (*early, numbered, labelled, filled) in enumerate(grid):
        *stages, regions = blob_stages(np.random.default_rng(seed), side)
        (image,), (labels,) = blob_mosaics(data.samples["training"], 1, seed, side=side)
        for axes, stage in zip([*early, numbered], [*stages, regions], strict=True):
            axes.imshow(stage, "gray")
            axes.set(xticks=[], yticks=[])
        show_labels(labelled, labels + 1, ids)
        show_image(filled, image)
    for axes, title in zip(grid[0], _STAGES, strict=True):
        axes.set_title(title)
    add_legend(figure, dict(zip(ids, data.names, strict=True)))
    return figure
