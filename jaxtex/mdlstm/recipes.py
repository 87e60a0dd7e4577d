"""How to train: the tuned recipe, which is the default, and the paper's."""

import dataclasses
import numbers
from typing import Any

import jax
import optax
from optax.contrib import MuonDimensionNumbers

from jaxtex.errors import InputError

OPTIMISERS = ("muon", "momentum")

# The weights that Muon treats as matrices, with their axes of sources and of outputs.
_MATRICES = {
    **dict.fromkeys(["w_input", "w_row", "w_col"], MuonDimensionNumbers(3, (1, 2))),
    "kernel": MuonDimensionNumbers((0, 1, 2), 3),
}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The settings of a training run.

    Attributes:
      steps: the number of updates.
      batch: the images in an update, over all devices.
      optimiser: "muon" orthogonalises the updates of the gates' and convolutions' matrices, and
        leaves the other weights to Adam. It has a warm-up, a cosine decay and a gradient norm of at
        most 1, on the mean loss of a pixel. "momentum" is RNNLIB's: a fixed rate, on the summed
        loss of an image.
      learning_rate: the peak for "muon".
      period: the steps between points of the curves, validations and checkpoints.
      patience: stops after this many validations in a row that bring no lower loss. 0 never does.
      seed: seeds the initial weights and the order of the data.

    Raises:
      InputError: if a setting is out of range.
    """

    steps: int = 2000
    batch: int = 8
    optimiser: str = OPTIMISERS[0]
    learning_rate: float = 2e-2
    period: int = 100
    patience: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.optimiser not in OPTIMISERS:
            raise InputError(f"the optimiser is one of {OPTIMISERS}, not {self.optimiser!r}")
        for name, least in {"steps": 1, "batch": 1, "period": 1, "patience": 0, "seed": 0}.items():
            check_whole(name, getattr(self, name), least)
        if not self.learning_rate > 0:
            raise InputError(f"learning_rate must be above 0, not {self.learning_rate!r}")

    @property
    def per_pixel(self) -> bool:
        """Whether the gradient is the mean over labelled pixels, rather than over images."""
        return self.optimiser == "muon"

    def transformation(self) -> optax.GradientTransformation:
        """The optax optimiser, with its schedule and any clipping."""
        if self.optimiser == "momentum":
            return optax.sgd(self.learning_rate, momentum=0.9)
        warm_up = self.steps // 20
        schedule = optax.warmup_cosine_decay_schedule(0, self.learning_rate, warm_up, self.steps)
        muon = optax.contrib.muon(
            schedule, beta=0.9, adam_b2=0.99, muon_weight_dimension_numbers=_matrix_axes
        )
        return optax.chain(optax.clip_by_global_norm(1.0), muon)


def _matrix_axes(params: Any) -> Any:
    def axes(path: Any, weights: Any) -> MuonDimensionNumbers | None:
        return _MATRICES.get(path[-1].key) if weights.ndim == 4 else None

    return jax.tree.map_with_path(axes, params)


def check_whole(name: str, value: object, least: int) -> None:
    """Refuses a setting that is not a whole number of at least `least`."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


PAPER_RECIPE = Recipe(steps=16_000, batch=1, optimiser="momentum", learning_rate=1e-5, period=800)

PAPER_NETWORK = {"cell": "graves", "gate_clip": 1.0, "forget_bias": 0.0, "input_gain": 1.0}
"""The arguments that make `MDLSTM` start and learn as RNNLIB's network does."""
