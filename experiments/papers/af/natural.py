"""Figures 6 and 7 of Waller et al.: two photos, each segmented from one patch of each region.

The patches are cut out and trained on as class samples, like the paper's textures. A second table
leaves them in place, as scribbles, so that filters see their surroundings.
"""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict
from scipy import ndimage

import jaxtex
from experiments.common import report, runner
from experiments.common.report import Heading, Part, Picture, Table
from experiments.datasets import bsds
from experiments.datasets.vistex import rounded_grey
from experiments.papers.af import table
from experiments.papers.af.scores import NEAR, PLAIN, near_boundaries
from jaxtex.plots.figures import add_legend, show_image, show_labels

PHOTOS = {"pyramid": 299091, "chicks": 163085}
PERSON = 2  # Whose segmentation is the truth. This person cut each photo into three regions.
FIXED = PLAIN, "LBP (8,1)+(24,3)", "LBP (8,1)+(16,2)+(24,3)"


class Photo(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    patches: np.ndarray  # The truth in the training patches, and 0 elsewhere.

    def accuracy(self, labels: np.ndarray, where: np.ndarray | bool = True) -> float:
        """The percentage right, outside the patches."""
        return 100 * float(np.mean(labels == self.truth, where=(self.patches == 0) & where))


def deepest_square(region: np.ndarray, side: int) -> np.ndarray:
    """The square that lies furthest inside a region and the image; a smaller one if none fits."""
    while not (fits := ndimage.minimum_filter(region, side, mode="constant")).any():
        side -= 1
    depth = ndimage.distance_transform_edt(np.pad(fits, 1))[1:-1, 1:-1]
    top, left = np.subtract(np.unravel_index(depth.argmax(), depth.shape), side // 2)
    square = np.zeros_like(region)
    square[top : top + side, left : left + side] = True
    return square


def read(config: ConfigDict) -> dict[str, Photo]:
    photos = {}
    for name, number in PHOTOS.items():
        image, truth = bsds.read(config.bsds, number, PERSON)
        squares = [deepest_square(truth == id_, config.patch) for id_ in np.unique(truth)]
        photos[name] = Photo(image, truth, truth * np.any(squares, 0))
    return photos


def _methods(config: ConfigDict) -> dict[str, dict[str, Any]]:
    af = {"method": "af", "window": config.window}
    methods: dict = {name: af | {"operators": table.FIXED[name]} for name in FIXED}
    methods["AF LHPR"] = af | {
        "candidates": jaxtex.bank()[:: config.every],
        "stages": config.stages,
    }
    if config.af_plus:
        methods["af-plus, grey"] = {"method": "af-plus"}
        methods["af-plus, colour"] = {"method": "af-plus", "colour": True}
    return methods


def _labels(photo: Photo, use: str, colour: bool = False, **settings: Any) -> list:
    image = photo.image if colour else rounded_grey(photo.image)
    if use == "scribbles":
        model = jaxtex.fit([image], [photo.patches], ignore=0, **settings)
    else:
        boxes = enumerate(ndimage.find_objects(photo.patches))
        model = jaxtex.fit_textures({f"{n:03}": [image[box]] for n, box in boxes}, **settings)
    return model.segment(image).tolist()


def _figure(photo: Photo, results: Mapping[str, np.ndarray]) -> Figure:
    ids = np.unique(photo.truth).tolist()
    panels = {"truth": photo.truth} | {
        f"{name}: {photo.accuracy(labels):.1f}%": labels for name, labels in results.items()
    }
    columns = math.ceil((1 + len(panels)) / 2)
    figure = Figure((3.2 * columns + 1.2, 4.9), layout="constrained")
    first, *others = figure.subplots(2, columns).flat
    show_image(first, photo.image, "photo and training patches")
    first.contour(photo.patches > 0, [0.5], colors="white", linewidths=1)
    for axes, (title, labels) in zip(others, panels.items(), strict=True):
        show_labels(axes, labels, ids, title)
    add_legend(figure, {id_: f"region {id_}" for id_ in ids})
    return figure


def _compare(
    config: ConfigDict, photos: Mapping[str, Photo], workdir: Path, use: str
) -> list[Part]:
    methods, header, pictures = _methods(config), ["method"], []
    rows = [[method] for method in methods]
    for number, (name, photo) in enumerate(photos.items(), 6):
        results, near = {}, near_boundaries(photo.truth)
        header += [name, f"{name}, near boundaries"]
        for row, (method, settings) in zip(rows, methods.items(), strict=True):
            compute = functools.partial(_labels, photo, use, seed=config.seed, **settings)
            labels = np.array(runner.step(workdir / f"{name}-{use}" / f"{method}.json", compute))
            row += [f"{photo.accuracy(labels, where):.1f}" for where in (True, near)]
            results[method] = labels
        file = f"figure{number}-{use}.png"
        report.write_figure(workdir / file, _figure(photo, results))
        pictures.append(Picture(file, f"Figure {number}. The {name}, from patches as {use}."))
    report.write_table(workdir / f"natural-{use}.md", header, rows)
    return [
        Heading(f"Figures 6 and 7: natural images, from patches as {use}"),
        "Photos and regions from the Berkeley Segmentation Dataset (Martin et al., 2001).",
        *pictures,
        f"Per cent of pixels right outside the training patches. Near means within {NEAR} pixels.",
        Table(f"natural-{use}.md"),
    ]


def run(config: ConfigDict, photos: Mapping[str, Photo], workdir: Path) -> list[Part]:
    """Writes both figures and a table for each use of the patches."""
    uses = ["samples", "scribbles"] if config.scribbles else ["samples"]
    return [part for use in uses for part in _compare(config, photos, workdir, use)]
