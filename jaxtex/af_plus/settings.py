"""The keyword arguments of the method `af-plus`."""

import dataclasses
import os
from collections.abc import Sequence

from jaxtex.af_plus.experts import MAX_WINDOW
from jaxtex.core import plugins
from jaxtex.errors import InputError
from jaxtex.features.backbones import Backbone
from jaxtex.features.groups import FeatureGroup
from jaxtex.ops.windows import check_window

DEFAULT_WINDOW = 5


@dataclasses.dataclass(frozen=True)
class PlusSettings:
    """Nothing here needs setting.

    Attributes:
      backbone: the pretrained network: "dinov2", "convnext", a folder with the weights of one of
        them, or None.
      features: `FeatureGroup`s of your own, or the names of installed ones. Each gets an expert.
      experts: the names of the only experts to train. By default, all are.
      smoothing: the Potts model's price for one pixel of boundary, where 0 turns it off. By
        default it is chosen on held-out labels.
      window: the side of the window of the code maps' expert, an odd number. The default is 5.
      learn: learn that expert's tables. If false, they are class histograms, as in `af`.
      match_exposure: bring each image to one mean and deviation, in training and after.
      seed: seeds all that the fit draws at random.
    """

    backbone: str | os.PathLike | None = "dinov2"
    features: Sequence[FeatureGroup | str] = ()
    experts: Sequence[str] | None = None
    smoothing: float | None = None
    window: int | None = None
    learn: bool = True
    match_exposure: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.window is not None:
            check_window(self.window, MAX_WINDOW)
        if self.smoothing is not None and not 0 <= self.smoothing <= 1000:
            raise InputError(f"smoothing must be from 0 to 1000, not {self.smoothing}")

    def chosen_backbone(self) -> Backbone | None:
        """The backbone that `backbone` names."""
        return None if self.backbone in (None, "none") else Backbone.named(self.backbone or "")

    def own_groups(self) -> tuple[FeatureGroup, ...]:
        """The groups that `features` holds or names."""
        given = [self.features] if isinstance(self.features, str | FeatureGroup) else self.features
        found = tuple(plugins.find("features", g) if isinstance(g, str) else g for g in given)
        if not all(isinstance(group, FeatureGroup) for group in found):
            raise InputError("`features` must be a list of `jaxtex.FeatureGroup`s or their names")
        return found

    def chosen_experts(self, offered: Sequence[str]) -> list[str]:
        """The names of the experts to train, among those on offer."""
        given = [self.experts] if isinstance(self.experts, str) else self.experts
        if given is not None and not (given and set(given) <= set(offered)):
            raise InputError(f"`experts` must be some of {list(offered)}, not {self.experts!r}")
        return [name for name in offered if given is None or name in given]
