"""The two training stages of Accumulative Filtering: choosing operators, and counting codes."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxtex.af.operators import Operator, encode, padded_to_bucket
from jaxtex.af.search import greedy_search
from jaxtex.af.settings import AFSettings
from jaxtex.core import patches
from jaxtex.core.ids import UNLABELLED
from jaxtex.core.segmenter import Examples
from jaxtex.core.tiling import bucket
from jaxtex.data.mosaics import Stack, voronoi_mosaics
from jaxtex.limits import row_chunks
from jaxtex.ops.histograms import class_counts, smoothed
from jaxtex.progress import Progress

_SIDE = 256  # The search works on patches of one size, up to this, so that it compiles once.
_PATCHES = 32
_MOSAICS = 24
_BATCH = 2**16  # Pixels that are counted in one call.


def fit_histograms(
    examples: Examples, operators: Sequence[Operator], progress: Progress
) -> tuple[np.ndarray, ...]:
    """Each operator's class histograms, from every labelled pixel."""
    bins = max(operator.bins for operator in operators)
    counts = np.zeros((len(operators), examples.classes, bins), np.int64)
    pairs = list(zip(examples.images, examples.labels, strict=True))
    for image, labels in progress(pairs, "Counting codes"):
        maps = np.asarray(encode(padded_to_bucket(image, operators), operators))
        for classes, codes in _labelled_batches(labels, maps):
            counts += [class_counts(each, classes, examples.classes, bins) for each in codes]
    pieces = zip(counts, operators, strict=True)
    return tuple(smoothed(total[:, : op.bins], op.bins) for total, op in pieces)


def _labelled_batches(labels: np.ndarray, maps: np.ndarray) -> Iterator[Stack]:
    """The classes and the (N, pixels) codes of labelled pixels, in batches of one size."""
    for rows in row_chunks(labels.shape):
        known = labels[rows] != UNLABELLED
        padding = 0, -int(known.sum()) % _BATCH
        classes = np.pad(labels[rows][known], padding, constant_values=UNLABELLED)
        inside = maps[:, : len(labels), : labels.shape[1]][:, rows]
        codes = np.stack([np.pad(each[known], padding) for each in inside])
        for start in range(0, len(classes), _BATCH):
            yield classes[start : start + _BATCH], codes[:, start : start + _BATCH]


def choose_operators(
    examples: Examples, settings: AFSettings, progress: Progress
) -> tuple[Operator, ...]:
    """Runs the greedy search, scoring it on data that its histograms have not seen."""
    rng = np.random.default_rng(settings.seed)
    side = min(_SIDE, bucket(max(max(image.shape[:2]) for image in examples.images)))
    split = _split_samples if examples.samples else _split_masks
    return greedy_search(
        *split(examples, side, rng),
        settings.search_candidates(),
        stages=settings.stages,
        window=settings.window,
        progress=progress,
    ).operators


def _split_samples(examples: Examples, side: int, rng: np.random.Generator) -> tuple[Stack, Stack]:
    """The search's training patches and scoring mosaics, from opposite halves of each sample."""
    kept, labels = (
        [patches.halves(a)[0] for a in part] for part in (examples.images, examples.labels)
    )
    by_class = [[patches.halves(image)[1] for image in group] for group in examples.by_class()]

    def mosaic() -> Stack:
        textures = [patches.fill(patches.random_crop(rng, parts, side), side) for parts in by_class]
        return voronoi_mosaics(np.stack(textures), 1, rng.choice(2**31))

    count = min(_MOSAICS, 4 + examples.classes)
    images, truth = map(np.concatenate, zip(*(mosaic() for _ in range(count)), strict=True))
    return patches.cut_patches(kept, labels, side, _PATCHES, rng), (images, truth)


def _split_masks(examples: Examples, side: int, rng: np.random.Generator) -> tuple[Stack, Stack]:
    """The search's training and scoring data: the same patches, with half the labels in each."""
    images, labels = patches.cut_patches(examples.images, examples.labels, side, _MOSAICS, rng)
    held_out = np.stack([patches.stripes(mask, 2) == 1 for mask in labels])
    scored = np.where(held_out, labels, UNLABELLED) if held_out.any() else labels
    return (images, np.where(held_out, UNLABELLED, labels)), (images, scored)
