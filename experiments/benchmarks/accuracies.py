"""Scores the contenders on the suite and on the other sets, and writes the tables and the sheet."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging
from matplotlib.figure import Figure
from ml_collections import ConfigDict

import jaxtex
from experiments.benchmarks import contenders
from experiments.benchmarks.contenders import Contender
from experiments.common import report, runner
from experiments.common.report import Heading, Part, Picture, Table
from experiments.datasets.tasks import OTHER_SETS, Task, mean_iou, suite_task
from jaxtex.plots.figures import show_image, show_labels

Result = dict[str, Any]  # The scores of each of one fit's `tests`, and the fit's `choices`.
Results = dict[str, Result]  # The result of each contender that ran.

_RIVAL = "boosted"  # The suite's tables show each contender's smallest lead over this one.
_CHOICES = "experts", "smoothing"  # The lines of a model's summary that are reported.
_PANEL_INCHES = 2.2


def _measure(config: ConfigDict, task: Task, contender: Contender, picture: Path) -> Result:
    """Fits and scores one contender, and writes its labels of the first test image to `picture`."""
    logging.info("Fitting %s", picture.with_suffix(""))
    model, is_peer = contenders.fit(config, task, contender), contenders.is_peer(contender)
    tests: dict[str, dict] = {}
    for name, (images, truths) in task.tests.items():
        count = -(-config.peer_test_pixels // truths[0].size) if is_peer else len(images)
        labels = [model.segment(image) for image in images[:count]]
        if not tests and runner.is_writer():
            jaxtex.write_labels(picture, labels[0], np.unique(labels[0]).tolist())
        confusion = task.confusion(labels, truths[:count])
        tests[name] = {
            "accuracy": confusion.accuracy,
            "mean IoU": mean_iou(confusion),
            "IoU": confusion.iou,
            "images": len(labels),
        }
    summary = {} if is_peer else model.summary()
    return {"tests": tests, "choices": {key: summary[key] for key in _CHOICES if key in summary}}


def _results(
    config: ConfigDict, name: str, task: Task, field: Mapping[str, Contender], folder: Path
) -> Results:
    """The results of the contenders that do not skip the set with this name."""
    return {
        title: runner.step(
            folder / f"{title}.json",
            functools.partial(_measure, config, task, contender, folder / f"{title}.png"),
        )
        for title, contender in field.items()
        if name not in config.skipped.get(title, ())
    }


def _note(task: Task, test: str, result: Result) -> str:
    """Says so if a peer was scored on only some of a test's images."""
    scored, count = result["tests"][test]["images"], len(task.tests[test].images)
    return f" ({scored} of {count} images)" if scored < count else ""


def _suite_rows(
    tasks: Mapping[str, Task], results: Mapping[str, Results], titles: Sequence[str]
) -> Iterator[list[str]]:
    """A row for each contender. One that skipped a task has no mean."""

    def score(name: str, title: str) -> float:
        found = results[name].get(title)
        return 100 * found["tests"][name]["mean IoU"] if found else np.nan

    def cell(name: str, title: str) -> str:
        found = results[name].get(title)
        return f"{score(name, title):.1f}{_note(tasks[name], name, found)}" if found else "-"

    for title in titles:
        ours, theirs = (np.array([score(name, t) for name in tasks]) for t in (title, _RIVAL))
        row = [title, *(cell(name, title) for name in tasks), report.number(ours.mean())]
        yield [*row, report.number((ours - theirs).min())] if _RIVAL in titles else row


def _sheet(tasks: Mapping[str, Task], titles: Sequence[str], folder: Path) -> Figure:
    """A row for each task: its first test image, the truth, and each contender's labels."""
    shape = len(tasks), 2 + len(titles)
    figure = Figure((_PANEL_INCHES * shape[1], _PANEL_INCHES * shape[0]), layout="constrained")
    for row, (name, task) in zip(
        figure.subplots(*shape, squeeze=False), tasks.items(), strict=True
    ):
        images, truths = task.tests[name]
        ids = sorted({int(id_) for m in (*task.masks, *truths) for id_ in np.unique(m) if id_})
        show_image(row[0], images[0], name)
        show_labels(row[1], truths[0], ids, "truth")
        for axes, title in zip(row[2:], titles, strict=True):
            if (file := folder / name / f"{title}.png").exists():
                heading = title.replace(" without", "\nwithout")
                show_labels(axes, jaxtex.read_labels(file), ids, heading)
            else:
                axes.set_axis_off()
    return figure


def suite(
    config: ConfigDict, field: Mapping[str, Contender], labels: str, workdir: Path
) -> list[Part]:
    """Runs the config's tasks of the suite, from their "scribbles" or from their "masks"."""
    names = [name for name in config.tasks if name not in OTHER_SETS]
    if not names:
        return []
    tasks = {name: suite_task(config.suite, name, labels) for name in names}
    results = {n: _results(config, n, tasks[n], field, workdir / labels / n) for n in names}
    table, sheet, choices = f"suite-{labels}.md", f"suite-{labels}.png", f"choices-{labels}.md"
    header = [f"mean IoU from {labels}, %", *names, "mean"]
    header += [f"least lead over {_RIVAL}"] * (_RIVAL in field)
    report.write_table(workdir / table, header, _suite_rows(tasks, results, list(field)))
    report.write_figure(workdir / sheet, _sheet(tasks, list(field), workdir / labels))
    parts: list[Part] = [
        Heading(f"The suite, from {labels}"),
        Table(table),
        Picture(sheet, "The first test image of each task. Black pixels are not scored."),
    ]
    rows = [
        [name, title, *(result["choices"].get(key, "-") for key in _CHOICES)]
        for name in names
        for title, result in results[name].items()
        if result["choices"]
    ]
    if rows:
        report.write_table(workdir / choices, ["task", "contender", *_CHOICES], rows)
        parts.append(Table(choices))
    return parts


def _set_rows(task: Task, fits: Sequence[Results], titles: Sequence[str]) -> Iterator[list[str]]:
    """A row for each test of one set, with the mean over its fits. `task` is the first of them."""

    def cell(test: str, title: str) -> str:
        if title not in fits[0]:
            return "-"
        scores = [results[title]["tests"][test] for results in fits]
        right, overlap = (100 * np.mean([s[k] for s in scores]) for k in ("accuracy", "mean IoU"))
        return f"{right:.1f} / {overlap:.1f}{_note(task, test, fits[0][title])}"

    def thin_cell(test: str, title: str) -> str:
        found = fits[0].get(title)
        return f"{100 * found['tests'][test]['IoU'][str(task.thin_class)]:.1f}" if found else "-"

    for test in task.tests:
        yield [test, *(cell(test, title) for title in titles)]
        if task.thin_class is not None:
            yield [f"{test}, IoU of that class", *(thin_cell(test, title) for title in titles)]


def other_sets(config: ConfigDict, field: Mapping[str, Contender], workdir: Path) -> list[Part]:
    """Runs the config's sets that are not in the suite."""
    rows: list[list[str]] = []
    for name in (name for name in config.tasks if name in OTHER_SETS):
        tasks = OTHER_SETS[name](config)
        fits = [
            _results(config, name, task, field, workdir / name / str(number))
            for number, task in enumerate(tasks)
        ]
        rows += _set_rows(tasks[0], fits, list(field))
    if not rows:
        return []
    report.write_table(workdir / "sets.md", ["pixels right / mean IoU, %", *field], rows)
    return [Heading("The other sets"), Table("sets.md")]
