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
from jaxtex.af.plus.decision import CELL, Cells, Rule
from jaxtex.af.plus.maps import BLOCK, Encoder
from jaxtex.af.plus.settings import PlusSettings
from jaxtex.model import Examples, Region, Segmenter, Tile, forbid
from jaxtex.progress import Progress
from jaxtex.threads import in_parallel

_Inputs = tuple[Array, Any]  # The evidence of some pixels, and their context.

_LARGEST_SIDE = 3072  # Of the area that one Potts model covers.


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
      halo: see `decision.halo_for`.
      allowed: the classes that compete, or None for all.
    """

    Settings: ClassVar[type] = PlusSettings

    encoder: Encoder
    rule: Rule
    calibration: ArrayLike
    accuracy: ArrayLike
    prototypes: ArrayLike | None
    halo: int = dataclasses.field(metadata={"static": True})
    allowed: ArrayLike | None = None

    @classmethod
    def fit(cls, examples: Examples, settings: Any, progress: Progress) -> Self:
        from jaxtex.af.plus.training import train  # Segmenting should not wait for optax.

        rng = np.random.default_rng(settings.seed)
        encoder, rule, report = train(examples, settings, rng, progress)
        known = (
            exposure.prototypes(encoder, examples.images, rng) if settings.match_exposure else None
        )
        return cls(
            encoder,
            rule,
            report.calibration,
            report.accuracy.astype(np.float32),
            known,
            decision.halo_for(report.window),
        )

    def _encoder_for(self, image: Any) -> Encoder:
        if self.prototypes is None:
            return self.encoder
        return exposure.corrected(self.encoder, self.prototypes, exposure.sample_patches(image))

    def limited_to(self, allowed: Bool[ArrayLike, " K"] | None) -> Self:
        return dataclasses.replace(self, allowed=allowed)

    def _evidence(self, encoder: Encoder, pixels: Any) -> tuple[Array, Cells]:
        allowed = np.ones(np.size(self.accuracy), bool) if self.allowed is None else self.allowed
        return decision.evidence(
            self.rule, maps.encode_block(encoder, pixels)[0], allowed, self.halo
        )

    def whole(self, image: ArrayLike) -> _Inputs:
        height, width = np.shape(image)[:2]
        extent = -(-np.array([height, width]) // CELL)
        pixels = maps.surroundings(image, (0, 0), self.halo, extent * CELL)
        shares, cells = self._evidence(self._encoder_for(image), pixels)
        return shares[:, :height, :width], decision.context(cells, self.rule.strength, extent)

    def tiles(self, image: np.ndarray, memory: int) -> Iterator[Tile]:
        """Yields blocks. The Potts model covers many at once, and a margin where its pull fades."""
        encoder = self._encoder_for(image)
        side = min(_LARGEST_SIDE, tiling.side_within(memory, 9 * np.size(self.accuracy)))
        for region, _, read in tiling.overlapping(image.shape, side, BLOCK, BLOCK):
            yield from self._blocks(encoder, image, region, read)

    def _blocks(
        self, encoder: Encoder, image: np.ndarray, region: Region, read: Region
    ) -> Iterator[Tile]:
        origin, shape = np.array([span.start for span in read]), np.array(image[read].shape[:2])
        depths = np.size(self.accuracy), min(len(encoder.offset), 3)
        corners: np.ndarray = np.array(maps.block_corners(shape))
        cells = Cells(*(np.zeros((n, *_grid(shape)), np.float32) for n in depths))

        def look(corner: np.ndarray) -> Array:
            shares, own = self._evidence(
                encoder, maps.surroundings(image, origin + corner, self.halo)
            )
            for whole, part in zip(cells, own, strict=True):
                whole[_cells_at(corner)] = part
            return shares

        evidence = list(in_parallel(look, corners))
        extent = (-(-shape // CELL)).astype(np.int32)
        context = np.asarray(decision.context(cells, self.rule.strength, extent))
        for corner, shares in zip(corners, evidence, strict=True):
            starts = (origin + corner).tolist()
            if all(span.start <= n < span.stop for span, n in zip(region, starts, strict=True)):
                height, width = np.minimum(shape - corner, BLOCK).tolist()
                place = np.s_[starts[0] : starts[0] + height, starts[1] : starts[1] + width]
                yield Tile(place, np.s_[:height, :width], (shares, context[_cells_at(corner, 2)]))

    def tile_labels(
        self, inputs: _Inputs, allowed: Bool[Array, " K"] | None
    ) -> Integer[Array, "H W"]:
        return decision.choose(*inputs)

    def tile_costs(
        self, inputs: _Inputs, allowed: Bool[Array, " K"] | None
    ) -> Float[Array, "H W K"]:
        clues = decision.clues(inputs[0], jnp.asarray(inputs[1]))
        costs = decision.calibrated_costs(jnp.asarray(self.calibration), clues)
        return forbid(costs.transpose(1, 2, 0), allowed)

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
            encoder,
            rule,
            arrays["calibration"],
            arrays["accuracy"],
            arrays.get("prototypes"),
            decision.halo_for(int(rule.window)),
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


def _cells_at(corner: np.ndarray, border: int = 0) -> tuple:
    """The index of a block's cells."""
    return ..., *(slice(n // CELL, (n + BLOCK) // CELL + border) for n in corner)


def _grid(shape: np.ndarray) -> list[int]:
    """Room for the cells of whole blocks. Unless that is wasteful it is square: fewer programs."""
    sides = [tiling.bucket(n) for n in (-(-shape // BLOCK) * (BLOCK // CELL)).tolist()]
    return [max(sides)] * 2 if max(sides) <= min(3 * min(sides), 256) else sides
