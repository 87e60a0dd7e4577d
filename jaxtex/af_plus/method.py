"""The method `af-plus`."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Integer

from jaxtex.af_plus import decision, novelty, saving
from jaxtex.af_plus.areas import Area
from jaxtex.af_plus.decision import CELL, Context
from jaxtex.af_plus.novelty import Familiar
from jaxtex.af_plus.panel import Panel
from jaxtex.af_plus.settings import PlusSettings
from jaxtex.core import tiling
from jaxtex.core.segmenter import Estimate, Examples, GlobalSegmenter, Request
from jaxtex.core.sources import ImageView
from jaxtex.core.tiling import Tile
from jaxtex.features.extraction import Extractor, ImageFeatures, aligned
from jaxtex.features.planes import standardising
from jaxtex.ops.resampling import enlarge
from jaxtex.progress import Progress

_MARGIN = 128  # How far a Potts model reaches past the pixels that it labels.
_AREA_BYTES = 2**29  # About what the evidence of one area may take.
_AREA_SIDES = 768, 3072  # The least and the greatest side of an area.


class _Inputs(NamedTuple):
    """A tile's evidence and context, and its novelty at every 16th pixel if that was asked for."""

    shares: Array
    context: Context
    novelty: tuple[Array, ...]


# `jit` never sees the estimate, which differs with every fit and would make it compile again.
@functools.partial(
    jax.tree_util.register_dataclass,
    data_fields=["extractor", "panel", "smoothing", "calibration", "familiar"],
    meta_fields=["match_exposure"],
    drop_fields=["estimate"],
)
@dataclasses.dataclass(frozen=True, eq=False)
class AFPlus(GlobalSegmenter):
    """The added evidence of several experts, under a Potts model.

    Attributes:
      extractor: turns pixels into the features that the experts need.
      panel: the experts and their weights.
      smoothing: the price of one pixel of boundary.
      calibration: the weights that turn `decision.confidence_terms` into probabilities.
      familiar: what novelty is measured from, if the model knows.
      match_exposure: whether each image is standardised first.
      estimate: the accuracy on held-out labels, if there were enough.
    """

    Settings: ClassVar[type] = PlusSettings

    extractor: Extractor
    panel: Panel
    smoothing: Any
    calibration: Any
    familiar: Familiar | None
    match_exposure: bool
    estimate: Estimate | None = None

    @classmethod
    def fit(cls, examples: Examples, settings: Any, progress: Progress) -> Self:
        from jaxtex.af_plus.training import train  # Segmenting should not wait for optax.

        extractor, panel, report, familiar = train(examples, settings, progress)
        smoothing, matched = np.float32(report.smoothing), bool(settings.match_exposure)
        return cls(
            extractor, panel, smoothing, report.calibration, familiar, matched, report.estimate
        )

    def whole(self, image: Array, request: Request) -> Tile:
        features = ImageFeatures(self.extractor, self._matched(image))
        shape = aligned(image.shape)
        shares, cells = self.panel.evidence(features, (0, 0), shape, request.allowed)
        extent = -(-np.array(features.shape, np.int32) // CELL)
        context = decision.context(
            cells, self.smoothing, extent, probabilities=request.probabilities
        )
        inputs = _Inputs(shares, context, self._novelty(features, (0, 0), shape, request))
        return Tile(tiling.all_of(image), tiling.all_of(image), inputs)

    def tiles(self, image: ImageView, request: Request) -> Iterator[Tile]:
        """Yields blocks. One Potts model covers many, and a margin in which its pull fades.

        The number of classes alone sets those areas, so `memory` changes no label. It bounds how
        many features are kept between areas.
        """
        features = ImageFeatures(self.extractor, self._matched(image), request.memory / 4)
        side = math.isqrt(_AREA_BYTES // (6 * np.size(request.allowed) + 8)) // _MARGIN * _MARGIN
        side = int(np.clip(side, *_AREA_SIDES))
        for region, _, covered in tiling.overlapping(image.shape, side, _MARGIN, _MARGIN):
            area = Area(self.panel, features, region, covered, request.allowed)
            for block in area.blocks(self.smoothing, probabilities=request.probabilities):
                unlike = self._novelty(features, block.corner, area.block, request)
                yield Tile(block.region, block.keep, _Inputs(block.shares, block.context, unlike))

    def _matched(self, image: Any) -> Any:
        if not self.match_exposure:
            return image
        standardise = standardising(image)
        return image.converted(standardise) if isinstance(image, ImageView) else standardise(image)

    def _novelty(self, features: ImageFeatures, origin: Any, shape: Any, request: Request) -> tuple:
        wanted = request.novelty and self.familiar
        return (wanted.cells(features, origin, shape),) if wanted else ()

    def tile_labels(self, inputs: _Inputs, request: Request) -> Integer[Array, "H W"]:
        return decision.choose(inputs.shares, inputs.context)

    def tile_costs(self, inputs: _Inputs, request: Request) -> Float[Array, "H W K"]:
        terms = decision.confidence_terms(inputs.shares, inputs.context)
        return decision.calibrated_costs(jnp.asarray(self.calibration), terms).transpose(1, 2, 0)

    @property
    def novelty_known(self) -> bool:
        return self.familiar is not None

    def tile_novelty(self, inputs: _Inputs) -> Float[Array, "H W"]:
        return enlarge(inputs.novelty[0], novelty.STRIDE)[0]

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return saving.to_state(**vars(self))

    @classmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(**saving.from_state(values, arrays))

    def summary(self) -> dict[str, str]:
        backbone, weights = self.extractor.backbone, sorted(self.panel.weights.items())
        return {
            "experts": ", ".join(f"{name} {weight:.2f}" for name, weight in weights),
            "backbone": f"{backbone.name}, SHA-256 {backbone.digest[:12]}" if backbone else "none",
            "smoothing": f"{self.smoothing:g}",
            "exposure": "each image is standardised" if self.match_exposure else "left as it is",
        }
