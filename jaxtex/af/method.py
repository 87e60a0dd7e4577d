"""The methods `af` and `lbp`: class histograms of a list of operators, compared by Eq. 5."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Integer

from jaxtex import backend
from jaxtex.af.operators import Operator, encode, padded_to_bucket
from jaxtex.af.settings import AFSettings, LBPSettings
from jaxtex.af.training import choose_operators, fit_histograms
from jaxtex.backend import calls_at_once
from jaxtex.core.segmenter import Examples, GlobalSegmenter, Request
from jaxtex.core.sources import ImageView
from jaxtex.core.tiling import Tile, all_of
from jaxtex.ops import tables
from jaxtex.ops.histograms import summed_costs
from jaxtex.ops.windows import Finish
from jaxtex.progress import Progress

_STRIP_PIXELS = 2**16  # A strip with fewer pixels is not worth a thread of its own.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Strip:
    """A tile's inputs: the code maps of the whole image, and which of their rows to label.

    An ideal filter depends on every pixel, so the image cannot be encoded tile by tile.
    """

    codes: Array
    extent: ArrayLike  # The image's height and width. The codes may be padded.
    first: ArrayLike
    rows: int = dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class AccumulativeFiltering(GlobalSegmenter):
    """Accumulative Filtering.

    Attributes:
      histograms: the (K, bins) class histograms of each operator.
      operators: how the code maps are made.
      window: the side of the window.
    """

    Settings: ClassVar[type] = AFSettings

    histograms: tuple[Float[ArrayLike, "K _"], ...]
    operators: tuple[Operator, ...] = dataclasses.field(metadata={"static": True})
    window: int = dataclasses.field(metadata={"static": True})

    @classmethod
    def fit(cls, examples: Examples, settings: Any, progress: Progress) -> Self:
        operators = tuple(settings.operators or choose_operators(examples, settings, progress))
        return cls(fit_histograms(examples, operators, progress), operators, int(settings.window))

    @property
    def classes(self) -> int:
        """The number of classes."""
        return np.shape(self.histograms[0])[0]

    def whole(self, image: Array, request: Request) -> Tile:
        strip = _Strip(encode(image, self.operators), np.array(image.shape[:2]), 0, len(image))
        return Tile(all_of(image), all_of(image), strip)

    def tiles(self, image: ImageView, request: Request) -> Iterator[Tile]:
        codes = encode(padded_to_bucket(image.read(), self.operators), self.operators)
        extent, (_, height, width) = image.shape[:2], codes.shape
        needed = height * width * 16 * tables.lanes(self.classes) * (calls_at_once() + 1)
        if backend.forms().running_sums and not request.probabilities:
            # Labels are then reduced strip by strip without an (H, W, K) array, so tiles can be
            # 8 times larger.
            needed //= 8
        threads = min(calls_at_once(), math.ceil(height * width / _STRIP_PIXELS))
        rows = math.ceil(height / max(threads, math.ceil(needed / request.memory)))
        for first in range(0, extent[0], rows):
            kept = min(rows, extent[0] - first)
            region = slice(first, first + kept), slice(0, extent[1])
            strip = _Strip(codes, np.array(extent), first, rows)
            yield Tile(region, (slice(0, kept), region[1]), strip)

    def tile_costs(self, inputs: _Strip, request: Request) -> Float[Array, "H W K"]:
        def above_cheapest(sums: Array) -> Array:
            ranks = tables.ranks(sums, request.allowed_among(self.classes))
            return (ranks - ranks.min(-1, keepdims=True))[..., : self.classes]

        sums, unit = self._sums(inputs, above_cheapest)
        # Neighbouring codes are strongly correlated, so the sum is scaled as if a window held
        # `window` independent samples rather than `window**2`.
        return sums * (unit / self.window)

    def tile_labels(self, inputs: _Strip, request: Request) -> Integer[Array, "H W"]:
        allowed = request.allowed_among(self.classes)
        return self._sums(inputs, lambda sums: tables.cheapest(sums, allowed))[0]

    def _sums(self, strip: _Strip, finish: Finish) -> tuple[Array, Array]:
        return summed_costs(
            strip.codes, self.histograms, self.window, finish, strip.first, strip.rows, strip.extent
        )

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        values = {"window": self.window, "operators": [op.to_json() for op in self.operators]}
        return values, {f"histograms_{n}": np.asarray(h) for n, h in enumerate(self.histograms)}

    @classmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        operators = tuple(Operator.from_json(fields) for fields in values["operators"])
        histograms = tuple(arrays[f"histograms_{n}"] for n in range(len(operators)))
        return cls(histograms, operators, values["window"])

    def summary(self) -> dict[str, str]:
        return {"window": str(self.window), "operators": "; ".join(map(str, self.operators))}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class LocalBinaryPatterns(AccumulativeFiltering):
    """Single- or multi-resolution LBP: Accumulative Filtering with no filter and no search."""

    Settings: ClassVar[type] = LBPSettings
