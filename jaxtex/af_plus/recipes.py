"""Which experts a fit trains, what each of them sees, and how long it trains."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxtex.features.backbones import Backbone
from jaxtex.features.code_maps import CODE_MAPS
from jaxtex.features.filters import FINE, RELATIVE, WIDE

TABLES = CODE_MAPS.name
"""The name of the expert that looks up the code maps. All others are perceptrons."""


class Recipe(NamedTuple):
    """How one perceptron is trained.

    Attributes:
      noise: the feature groups that it sees, each with the deviation of the noise that is added to
        its standardised features.
      decay: its weight decay.
      hidden: the units in each of its hidden layers.
      steps: how many batches it trains on.
    """

    noise: dict[str, float]
    decay: float
    hidden: int
    steps: int


def recipes(
    backbone: Backbone | None, own: Sequence[str] = (), classes: int = 2, samples: bool = False
) -> dict[str, Recipe]:
    """The perceptrons of a fit.

    One sees only the fine filters, and keeps boundaries sharp. Each other sees all filters, and at
    most one more group. Experts that err in different ways do better than one large network.

    Args:
      backbone: each of its groups gets an expert.
      own: the names of the user's groups, which each get one too.
      classes: more classes get larger networks and more steps.
      samples: whether the scenes are mosaics. Those are many and are labelled all over, so they
        get half the noise.

    Returns:
      Each perceptron's recipe, by its name.
    """
    hidden = 32 if classes <= 8 else 64 if classes <= 32 else 128
    steps = int(600 * max(1, classes / 8) ** 0.75)

    def recipe(noise: dict[str, float], decay: float) -> Recipe:
        return Recipe({g: n / 2 if samples else n for g, n in noise.items()}, decay, hidden, steps)

    filters = FINE.name, RELATIVE.name, WIDE.name
    found = {
        "fine filters": recipe(dict.fromkeys(filters[:2], 0.1), decay=0.05),
        "wide filters": recipe(dict.fromkeys(filters, 0.3), decay=0.05),
    }
    # A backbone's features repeat each other many times over, so they take far more noise.
    further = dict.fromkeys(backbone.strides if backbone else (), 1.0) | dict.fromkeys(own, 0.1)
    # On real images the wide filters mostly tell which image a pixel is in, so they are muffled.
    beside = dict.fromkeys(filters, 0.5) | ({} if samples else {WIDE.name: 1.0})
    for name, noise in further.items():
        found[name] = recipe(beside | {name: noise}, decay=0.5)
    return found


def expert_names(backbone: str | None) -> list[str]:
    """The built-in experts that a fit with a backbone trains."""
    return [TABLES, *recipes(Backbone.named(backbone) if backbone else None)]
