"""The method `af-plus`."""

import dataclasses
import math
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

_SIDES = 768, 3072  # The least and the most, of the area that one Potts model covers.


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
        known: dict[tuple[int, ...], Cells] = {}
        side = math.isqrt(memory // (6 * np.size(self.accuracy) + 8)) // BLOCK * BLOCK
        side = int(np.clip(side, *_SIDES))
        for region, _, read in tiling.overlapping(image.shape, side, BLOCK, BLOCK):
            # Of earlier blocks, only those that can lie in a later margin are worth keeping.
            known = {(y, x): cells for (y, x), cells in known.items() if y >= read[0].start}
            yield from self._blocks(encoder, image, region, read, known)
            for y, x in maps.block_corners(region):
                if y < region[0].stop - BLOCK and x < region[1].stop - BLOCK:
                    del known[y, x]

    def _blocks(
        self, encoder: Encoder, image: np.ndarray, region: Region, read: Region, known: dict
    ) -> Iterator[Tile]:
        """The blocks of `region`. `known` has the cells of blocks that were seen before."""
        origin, shape = np.array([span.start for span in read]), np.array(image[read].shape[:2])
        corners = maps.block_corners(map(slice, origin, origin + shape))
        wanted = maps.block_corners(region)

        def look(corner: tuple[int, ...]) -> Array | None:
            shares, cells = self._evidence(encoder, maps.surroundings(image, corner, self.halo))
            known[corner] = jax.device_get(cells)
            return shares if corner in wanted else None

        margin = [corner for corner in set(corners) - set(wanted) if corner not in known]
        evidence = list(in_parallel(look, wanted + margin))
        cells = Cells(*(np.zeros((len(a), *_grid(shape)), np.float32) for a in known[wanted[0]]))
        for corner in corners:
            for whole, part in zip(cells, known[corner], strict=True):
                whole[_cells_at(corner - origin)] = part
        extent = (-(-shape // CELL)).astype(np.int32)
        context = np.asarray(decision.context(cells, self.rule.strength, extent))
        for (y, x), shares in zip(wanted, evidence, strict=False):
            height, width = min(BLOCK, image.shape[0] - y), min(BLOCK, image.shape[1] - x)
            inputs = shares, context[_cells_at((y, x) - origin, 2)]
            yield Tile(np.s_[y : y + height, x : x + width], np.s_[:height, :width], inputs)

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
    """Room for the cells of whole blocks. Small grids come in a few square sizes: few programs."""
    sides = (-(-shape // BLOCK) * (BLOCK // CELL)).tolist()
    return [tiling.bucket(max(sides))] * 2 if max(sides) <= min(4 * min(sides), 256) else sides
