"""The reasons that `jaxtex segment` gives to distrust an image's labels."""

from collections.abc import Iterator

import numpy as np

from jaxtex.core.sources import Region
from jaxtex.io.contents import Resolution
from jaxtex.model import pixel_sizes
from jaxtex.model.model import Model

_LARGELY_NOVEL = 0.25


class NovelPixels:
    """A sink for novelty that only counts the pixels over 1, so that no array of floats is held.

    Args:
      shape: the height and the width of what is segmented.
      inside: a mask of that shape, of the pixels that count. None stands for all.
    """

    def __init__(self, shape: tuple[int, ...], inside: np.ndarray | None) -> None:
        self.shape, self._inside = shape, inside
        self._novel = self._seen = 0

    def __setitem__(self, region: Region, novelty: np.ndarray) -> None:
        counted = novelty if self._inside is None else novelty[self._inside[region]]
        self._novel += int(np.count_nonzero(counted > 1))
        self._seen += counted.size

    @property
    def share(self) -> float:
        """The share of the counted pixels that are novel."""
        return self._novel / self._seen


def doubts(model: Model, resolution: Resolution | None, novel: float | None) -> Iterator[str]:
    """A sentence for each reason, given an image's resolution and the share of it that is novel."""
    size, trained = resolution.micrometres if resolution else None, model.pixel_size
    if size and trained and pixel_sizes.differs(size, trained):
        yield (
            f"its pixel size is {pixel_sizes.as_text(size)}, but the model was trained at "
            f"{pixel_sizes.as_text(trained)}; resize it, or train at its size"
        )
    if novel is not None and novel > _LARGELY_NOVEL:
        yield (
            f"{novel:.0%} of it is novel, unlike anything in training; check its labels, or train "
            "on an image like it too"
        )
