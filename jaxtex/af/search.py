"""The greedy search for operators (Waller et al., Eq. 6 and 7).

Scoring every candidate on every pixel at every stage would be slow. Instead each candidate's code
maps are made once and reduced to class costs on a coarse grid. Each stage ranks all candidates on
that grid, and scores only the best few, the leaders, on every pixel. Candidates are divided among
all the devices of all processes.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Array, ArrayLike, Float

from jaxtex import backend
from jaxtex.af.operators import Operator, bank
from jaxtex.af.scoring import Scorer
from jaxtex.af.sketches import Sketcher
from jaxtex.backend import in_parallel
from jaxtex.errors import InputError
from jaxtex.ops.windows import check_window
from jaxtex.progress import Progress, silent

STAGES = 10

Worker = TypeVar("Worker", Scorer, Sketcher)


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """What a search chose.

    Attributes:
      operators: the first operator, then one for each stage.
      accuracies: row s has each search image's accuracy with the first s + 1 operators.
    """

    operators: tuple[Operator, ...]
    accuracies: Float[np.ndarray, "stages images"]


def greedy_search(
    training: tuple[ArrayLike, ArrayLike],
    mosaics: tuple[ArrayLike, ArrayLike],
    candidates: Sequence[Operator] | None = None,
    *,
    stages: int = STAGES,
    window: int = 17,
    first: Operator = Operator(),  # noqa: B008 (it is frozen)
    own_classes: bool = False,
    leaders: int = 8,
    progress: Progress = silent,
) -> SearchResult:
    """Adds, `stages` times, the candidate that labels the most pixels of the mosaics correctly.

    Args:
      training: (N, H, W) or (N, H, W, C) images for the class histograms, and their (N, H, W)
        labels. Labels are class indices from 0, or -1 where there is none.
      mosaics: the images and labels that score the candidates, in the same form.
      candidates: by default, the paper's 363. None is added twice.
      stages: how many to add.
      window: the side of the window, an odd number from 1 to 255.
      first: the operator to start from.
      own_classes: let only the classes that a mosaic holds compete in it.
      leaders: how many candidates each stage scores on every pixel. With as many as there are
        candidates, the search is exhaustive.
      progress: wraps long loops.

    Returns:
      The chosen `.operators`, starting with `first`, and the `.accuracies` after each, from 0 to 1,
        with a row for each operator and a column for each mosaic.

    Raises:
      InputError: if images and labels differ in shape, no pixel is labelled, or `window`, `stages`
        or `leaders` is out of range.
    """
    check_window(window)
    if stages < 0 or leaders < 1:
        raise InputError(f"a search cannot have {stages} stages and {leaders} leaders")
    pool = [op for op in dict.fromkeys(bank() if candidates is None else candidates) if op != first]
    stages = min(stages, len(pool))
    exhaustive = leaders >= len(pool)
    scorers = [
        Scorer(training, mosaics, [first, *pool], stages, window, own_classes, device, exhaustive)
        for device in jax.local_devices(backend=backend.platform())
    ]
    chosen, correct = [first], [_run_all(Scorer.correct, scorers, [first])[0]]
    sketchers = []
    if stages and not exhaustive:
        sketchers = [Sketcher(scorer, len(pool) + 1) for scorer in scorers]
        _run_own_share(Sketcher.sketch, sketchers, pool, progress)
    for _ in progress(range(stages), "Adding operators"):
        for scorer in scorers:
            scorer.add(chosen[-1])
        for sketcher in sketchers:
            sketcher.add(chosen[-1])
        shortlist = pool
        if sketchers:
            order = np.argsort(-_run_all(Sketcher.estimate, sketchers, pool), stable=True)
            shortlist = [pool[index] for index in order]
        shortlist = [op for op in shortlist if op not in chosen][:leaders]
        scores = _run_all(Scorer.correct, scorers, shortlist)
        best = scores.sum(1).argmax()
        chosen.append(shortlist[best])
        correct.append(scores[best])
    labelled = (np.asarray(mosaics[1]) >= 0).sum((1, 2))
    return SearchResult(tuple(chosen), np.array(correct) / np.maximum(labelled, 1))


def _run_own_share(
    task: Callable[[Worker, Operator], Array],
    workers: Sequence[Worker],
    operators: Sequence[Operator],
    progress: Progress = silent,
) -> list[Array]:
    """Runs a task on this process's share of the operators.

    The n-th operator always goes to the same device, so that what is cached there can be reused.
    """
    share = -(-len(operators) // jax.process_count())
    first = jax.process_index() * share

    def do(n: int) -> Array:
        return backend.finished(
            task(workers[n % len(workers)], operators[(first + n) % len(operators)])
        )

    return list(in_parallel(do, progress(range(share), "Sketching candidates")))


def _run_all(
    task: Callable[[Worker, Operator], Array],
    workers: Sequence[Worker],
    operators: Sequence[Operator],
) -> np.ndarray:
    """The task's results for all operators, on every process."""
    results = np.stack(jax.device_get(_run_own_share(task, workers, operators)))
    if jax.process_count() > 1:
        results = multihost_utils.process_allgather(results, tiled=True)
    return results[: len(operators)]
