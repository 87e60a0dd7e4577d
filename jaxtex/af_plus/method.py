"""The method `af-plus`."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Integer

from jaxtex import backend
from jaxtex.af_plus import decision, exposure
from jaxtex.af_plus.decision import CELL, Cells, Context, Rule
from jaxtex.af_plus.settings import PlusSettings
from jaxtex.backend import in_parallel
from jaxtex.core import tiling
from jaxtex.core.segmenter import Examples, GlobalSegmenter, Request
from jaxtex.core.sources import ImageView, Region
from jaxtex.core.tiling import Tile
from jaxtex.features import code_maps as maps
from jaxtex.features.code_maps import BLOCK, Encoder
from jaxtex.progress import Progress

_Inputs = tuple[Array, Context]  # The evidence of some pixels, and their context.

_SIDES = 768, 3072  # The least and the most, of the area that one Potts model covers.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class AFPlus(GlobalSegmenter):
    """Many code maps, learned tables and Potts regularisation.

    Attributes:
      encoder: turns pixels into codes.
      rule: turns codes into labels.
      calibration: the weights that turn `decision.clues` into probabilities.
      accuracy: each class's accuracy in validation.
      prototypes: training patches to match an image's exposure to, or None to leave it.
      halo: see `decision.halo_for`.
    """

    Settings: ClassVar[type] = PlusSettings

    encoder: Encoder
    rule: Rule
    calibration: ArrayLike
    accuracy: ArrayLike
    prototypes: ArrayLike | None
    halo: int = dataclasses.field(metadata={"static": True})

    @classmethod
    def fit(cls, examples: Examples, settings: Any, progress: Progress) -> Self:
        from jaxtex.af_plus.training import train  # Segmenting should not wait for optax.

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

    def _evidence(self, encoder: Encoder, pixels: Any, request: Request) -> tuple[Array, Cells]:
        codes = maps.encode_block(encoder, pixels)[0]
        allowed = request.allowed_among(np.size(self.accuracy))
        return decision.evidence(self.rule, codes, allowed, self.halo)

    def _context(self, cells: Cells, shape: Sequence[int], request: Request) -> Context:
        extent = -(-np.array(shape, np.int32) // CELL)
        labels_only = not request.probabilities
        return decision.context(cells, self.rule.strength, extent, labels_only=labels_only)

    def whole(self, image: Array, request: Request) -> Tile:
        height, width = image.shape[:2]
        whole_cells = height + -height % CELL, width + -width % CELL
        pixels = maps.surroundings(image, (0, 0), self.halo, whole_cells)
        shares, cells = self._evidence(self._encoder_for(image), pixels, request)
        inputs = shares[:, :height, :width], self._context(cells, (height, width), request)
        return Tile(tiling.all_of(image), tiling.all_of(image), inputs)

    def tiles(self, view: ImageView, request: Request) -> Iterator[Tile]:
        """Yields blocks. The Potts model covers many at once, and a margin where its pull fades."""
        image, memory = view.read(), int(request.memory)
        encoder = self._encoder_for(image)
        known: dict[tuple[int, ...], Cells] = {}
        side = math.isqrt(memory // (6 * np.size(self.accuracy) + 8)) // BLOCK * BLOCK
        side = int(np.clip(side, *_SIDES))
        for region, _, read in tiling.overlapping(image.shape, side, BLOCK, BLOCK):
            yield from self._blocks(encoder, image, region, read, known, request)
            # Only the blocks that can lie in a later margin are worth keeping.
            below, beside = (span.stop - BLOCK for span in region)
            known = {
                (y, x): cells
                for (y, x), cells in known.items()
                if y >= below or (y >= read[0].start and x >= beside)
            }

    def _blocks(
        self,
        encoder: Encoder,
        image: np.ndarray,
        region: Region,
        read: Region,
        known: dict,
        request: Request,
    ) -> Iterator[Tile]:
        """The blocks of `region`. `known` has the cells of blocks that were seen before."""
        block = maps.block_shape(image.shape)
        origin, shape = np.array([span.start for span in read]), image[read].shape[:2]
        corners = maps.block_corners(map(slice, origin, origin + shape), block)
        wanted = {c: part for c in corners if (part := _part_in(region, c, block))}
        xp: Any = np if backend.forms().host_arrays else jnp  # Where cells are joined and cut.

        def look(corner: tuple[int, ...]) -> Array | None:
            pixels = maps.surroundings(image, corner, self.halo, block)
            shares, cells = self._evidence(encoder, pixels, request)
            known[corner] = jax.tree.map(xp.asarray, cells)
            return shares if corner in wanted else None

        def joined(*parts: Any) -> Any:
            across = -(-shape[1] // block[1])
            whole = xp.block([list(parts[n : n + across]) for n in range(0, len(parts), across)])
            room = np.subtract(_grid(*whole.shape[1:]), whole.shape[1:])
            return xp.pad(whole, [(0, 0), *((0, n) for n in room)])

        margin = [corner for corner in corners if corner not in wanted and corner not in known]
        evidence = list(in_parallel(look, [*wanted, *margin]))
        cells = jax.tree.map(joined, *(known[corner] for corner in corners))
        context = [xp.asarray(planes) for planes in self._context(cells, shape, request)]
        for (corner, part), shares in zip(wanted.items(), evidence, strict=False):
            top, left = (corner - origin) // CELL
            near = np.s_[:, top : top + block[0] // CELL + 2, left : left + block[1] // CELL + 2]
            around = tuple(planes[near] for planes in context)
            yield Tile(*part, (shares, around))

    def tile_labels(self, inputs: _Inputs, request: Request) -> Integer[Array, "H W"]:
        return decision.choose(*inputs)

    def tile_costs(self, inputs: _Inputs, request: Request) -> Float[Array, "H W K"]:
        costs = decision.calibrated_costs(jnp.asarray(self.calibration), decision.clues(*inputs))
        return costs.transpose(1, 2, 0)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = self.encoder._asdict() | self.rule._asdict()
        arrays |= {name: getattr(self, name) for name in ("calibration", "accuracy", "prototypes")}
        return {}, {name: np.asarray(a) for name, a in arrays.items() if a is not None}

    @classmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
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


def _part_in(
    region: Region, corner: Sequence[int], block: Sequence[int]
) -> tuple[Region, Region] | None:
    """Where a block and a region overlap, if they do: in the image, and in the block."""
    (y, x), (height, width) = corner, block
    top, bottom = max(region[0].start, y), min(region[0].stop, y + height)
    left, right = max(region[1].start, x), min(region[1].stop, x + width)
    if top >= bottom or left >= right:
        return None
    return np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]


def _grid(*sides: int) -> tuple[int, ...]:
    """Room for a grid of cells. Small ones come in a few square sizes: few programs."""
    return (tiling.bucket(max(sides)),) * 2 if max(sides) <= min(4 * min(sides), 256) else sides
