"""The 2D LSTM as a method: the paper's single layer, under the tuned recipe."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtex.core.segmenter import Examples, GlobalSegmenter, Request
from jaxtex.core.sources import ImageView
from jaxtex.core.tiling import Tile, all_of
from jaxtex.errors import InputError
from jaxtex.mdlstm.batches import crops, mapped
from jaxtex.mdlstm.cells import Cell
from jaxtex.mdlstm.fresh import SHAPES, fresh_mosaics
from jaxtex.mdlstm.inputs import Standardiser, Whitener
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.recipes import Recipe, check_whole
from jaxtex.mdlstm.tiles import logit_tiles
from jaxtex.mdlstm.training import train
from jaxtex.progress import Progress

MAX_HIDDEN = 512
_LAYER = "layer_0"


@dataclasses.dataclass(frozen=True)
class LSTMSettings:
    """Settings of `mdlstm`. `MDLSTM` explains `hidden` and `cell`, and `Recipe` the others."""

    steps: int = 850
    hidden: int = MDLSTM.hidden
    cell: str = MDLSTM.cell
    batch: int = Recipe.batch
    learning_rate: float = Recipe.learning_rate
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("hidden", self.hidden, 1)
        if self.hidden > MAX_HIDDEN:
            raise InputError(f"{self.hidden} hidden units is past the limit of {MAX_HIDDEN}")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LSTMSegmenter(GlobalSegmenter):
    """A trained `network`, its `params`, and the standardisation of its input."""

    Settings: ClassVar[type] = LSTMSettings

    network: MDLSTM = dataclasses.field(metadata={"static": True})
    params: Mapping[str, Mapping[str, Any]]
    standardiser: Standardiser
    steps: int = dataclasses.field(metadata={"static": True})

    @classmethod
    def fit(cls, examples: Examples, settings: LSTMSettings, progress: Progress) -> Self:
        size, seed = settings.batch, settings.seed
        recipe = Recipe(settings.steps, size, learning_rate=settings.learning_rate, seed=seed)
        network = MDLSTM(int(settings.hidden), examples.classes, settings.cell)
        if examples.samples:
            shapes = min(SHAPES, settings.steps * size)
            source = fresh_mosaics(examples.by_class(), size, seed, shapes=shapes)
        else:
            source = crops(examples.images, examples.labels, size, seed)
        whitener = Whitener.of(examples.images)
        layer = train(network, recipe, mapped(whitener, source), progress=progress).params[_LAYER]
        layer["w_input"] = layer["w_input"] @ whitener.mixing
        return cls(network, {_LAYER: layer}, whitener.standardiser, int(settings.steps))

    def whole(self, image: Array, request: Request) -> Tile:
        """A tile's inputs are its logits, since each of them depends on the whole image."""
        logits = self.network.apply({"params": self.params}, self.standardiser(image)[None])
        return Tile(all_of(image), all_of(image), jnp.asarray(logits)[0])

    def tiles(self, image: ImageView, request: Request) -> Iterator[Tile]:
        cell = Cell(self.network.cell)
        return logit_tiles(cell, self.params[_LAYER], image, self.standardiser, request.memory)

    def tile_costs(self, inputs: Any, request: Request) -> Float[Array, "H W K"]:
        return -inputs

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {f"{_LAYER}/{name}": array for name, array in self.params[_LAYER].items()}
        values = {"cell": self.network.cell, "steps": self.steps}
        return values, jax.device_get(arrays | dataclasses.asdict(self.standardiser))

    @classmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        prefix = f"{_LAYER}/"
        layer = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        _, classes, hidden = layer["w_output"].shape
        network = MDLSTM(hidden, classes, Cell(values["cell"]).kind)
        standardiser = Standardiser(arrays["mean"], arrays["deviation"])
        return cls(network, {_LAYER: layer}, standardiser, values["steps"])

    def summary(self) -> dict[str, str]:
        weights = sum(array.size for array in jax.tree.leaves(self.params))
        return {
            "network": f"4 x {self.network.hidden} {self.network.cell} units, {weights:,} weights",
            "training steps": f"{self.steps:,}",
        }
