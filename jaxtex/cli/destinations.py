"""Naming results, so that none replaces an input, another result, or any file of the user's."""

import collections
import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxtex.io.outputs import is_result

EXTRAS = ("overlay", "probabilities", "uncertainty")
"""The optional results, written beside the labels. Each is named `<stem>_<extra>`."""


def result_stems(images: Sequence[Path], out: Path, endings: Sequence[str]) -> dict[Path, str]:
    """The stem of each image's results, which are `out / (stem + ending)`.

    It is the image's own stem where that is safe. If not, it is the whole name, then the folder's
    name and the whole name, then those with a number. Earlier results of jaxtex may be replaced.
    """
    inputs = {image.resolve() for image in images}
    existing = collections.defaultdict(list)
    for entry in out.iterdir() if out.is_dir() else ():
        existing[_key(entry.name)].append(entry)
    wanted = collections.Counter(_key(n) for i in images for n in {i.stem, i.name})
    taken: set[str] = set()

    def is_free(name: str) -> bool:
        files = existing[_key(name)]
        return _key(name) not in taken and all(
            file.resolve() not in inputs and is_result(file) for file in files
        )

    stems = {}
    for image in images:
        stems[image] = next(
            stem
            for stem in _candidates(image)
            if wanted[_key(stem)] <= 1 and all(is_free(stem + ending) for ending in endings)
        )
        taken.update(_key(stems[image] + ending) for ending in endings)
    return stems


def _candidates(image: Path) -> Iterator[str]:
    longest = f"{image.absolute().parent.name.lstrip('.')}_{image.name}"
    yield from (image.stem, image.name, longest)
    yield from (f"{longest}_{number}" for number in itertools.count(2))


def _key(name: str) -> str:
    """A name without case or Unicode form. macOS or Windows treats equal keys as one file."""
    return unicodedata.normalize("NFC", name).casefold()
