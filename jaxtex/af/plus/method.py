"""The method `af-plus`."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Integer

from jaxtex import tiling
from jaxtex.af.plus import decision, exposure, maps
from jaxtex.af.plus.decision import CELL, Rule
from jaxtex.af.plus.maps import Encoder
from jaxtex.af.plus.settings import PlusSettings
from jaxtex.model import Examples, Segmenter, Tile, forbid
from jaxtex.ops import tables
from jaxtex.progress import Progress
from jaxtex.threads import WORKERS

_Inputs = tuple[ArrayLike, ArrayLike]  # Codes, and the extent of the image in them.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class AFPlus(Segmenter):
    """Many code maps, learned tables and Potts regularisation.

    Attributes:
      encoder: turns pixels into codes.
      rule: turns codes into labels.
      calibration: the weights that turn `decision.clues` into probabilities.
      accuracy: each class's accuracy in validation.
      prototypes: training patches to match an image's exposure to, or None to leave it.
    """

    Settings: ClassVar[type] = PlusSettings

    encoder: Encoder
    rule: Rule
    calibration: ArrayLike
    accuracy: ArrayLike
    prototypes: ArrayLike | None = None

    @classmethod
    def fit(cls, examples: Examples, settings: Any, progress: Progress) -> Self:
        from jaxtex.af.plus.training import train  # Segmenting should not wait for optax.

        rng = np.random.default_rng(settings.seed)
        encoder, rule, report = train(examples, settings, rng, progress)
        known = (
            exposure.prototypes(encoder, examples.images, rng) if settings.match_exposure else None
        )
        return cls(encoder, rule, report.calibration, report.accuracy.astype(np.float32), known)

    def _encoder_for(self, image: Any) -> Encoder:
        if self.prototypes is None:
            return self.encoder
        return exposure.corrected(self.encoder, self.prototypes, exposure.sample_patches(image))

    def whole(self, image: ArrayLike) -> _Inputs:
        pixels = maps.surroundings(image, 0, 0, *np.shape(image)[:2])
        return maps.encode_block(self._encoder_for(image), pixels)[0], np.array(np.shape(image)[:2])

    def tiles(self, image: np.ndarray, memory: int) -> Iterator[Tile]:
        encoder = self._encoder_for(image)
        count, _, classes = np.shape(self.rule.tables)
        side = tiling.side_within(memory // WORKERS, 2 * count + 16 * tables.lanes(classes))
        # The Potts model reaches without limit, but its pull fades within a few strengths.
        pull = min(8 * float(np.asarray(self.rule.strength)), 96)
        margin = int(np.asarray(self.rule.window)) // 2 + int(max(pull, decision.CONTEXT_REACH))
        for region, keep, read in tiling.overlapping(image.shape, side, margin, CELL):
            origin, shape = [s.start for s in read], [s.stop - s.start for s in read]
            extent = np.minimum(shape, np.subtract(image.shape[:2], origin)).astype(np.int32)
            yield Tile(region, keep, (maps.encode_area(encoder, image, origin, shape), extent))

    def _decide(self, inputs: _Inputs, allowed: Array | None) -> tuple[Array, Array]:
        codes, extent = map(jnp.asarray, inputs)
        codes = jnp.pad(codes, [(0, 0), *((0, -length % CELL) for length in codes.shape[1:])])
        if allowed is None:
            allowed = jnp.ones(np.shape(self.rule.tables)[-1], bool)
        shares = decision.evidence(self.rule, codes, extent, allowed)
        cells = decision.cells_of(shares, codes, extent)
        return shares, decision.decide(shares, cells, self.rule.strength, extent)

    def tile_labels(
        self, inputs: _Inputs, allowed: Bool[Array, " K"] | None
    ) -> Integer[Array, "H W"]:
        _, height, width = np.shape(inputs[0])
        return self._decide(inputs, allowed)[1][:height, :width]

    def tile_costs(
        self, inputs: _Inputs, allowed: Bool[Array, " K"] | None
    ) -> Float[Array, "H W K"]:
        _, height, width = np.shape(inputs[0])
        clues = decision.clues(*self._decide(inputs, allowed), jnp.asarray(inputs[1]))
        costs = decision.calibrated_costs(jnp.asarray(self.calibration), clues)
        return forbid(costs.transpose(1, 2, 0)[:height, :width], allowed)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = self.encoder._asdict() | self.rule._asdict()
        arrays |= {name: getattr(self, name) for name in ("calibration", "accuracy", "prototypes")}
        return {}, {name: np.asarray(a) for name, a in arrays.items() if a is not None}

    @classmethod
    def restore(
        cls,
        values: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
        code_maps: Mapping[str, Callable],
    ) -> Self:
        encoder = Encoder(*(arrays[name] for name in Encoder._fields))
        rule = Rule(*(arrays[name] for name in Rule._fields))
        return cls(
            encoder, rule, arrays["calibration"], arrays["accuracy"], arrays.get("prototypes")
        )

    def summary(self) -> dict[str, str]:
        return {
            "code maps": str(np.shape(self.rule.tables)[0]),
            "window": str(self.rule.window),
            "smoothing": f"{self.rule.strength:g}",
            "exposure": "left as it is" if self.prototypes is None else "matched where it differs",
        }

    def estimated_accuracy(self) -> list[float]:
        return np.asarray(self.accuracy).tolist()
