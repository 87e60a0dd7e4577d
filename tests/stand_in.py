"""A method that is quick to fit and easy to predict, with every optional part of the contract."""

import dataclasses
import os
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

import jaxtex
from jaxtex.core import plugins
from jaxtex.core.segmenter import Estimate

BRIGHTEST = 200.5
"""Pixels above this are novel."""


@dataclasses.dataclass(frozen=True)
class Settings:
    backbone: str | os.PathLike | None = "dinov2"
    features: Sequence[jaxtex.FeatureGroup | str] = ()
    experts: Sequence[str] | None = None
    seed: int = 0


def _static(default):
    return dataclasses.field(default=default, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class StandIn(jaxtex.Segmenter):
    """Gives each pixel the class whose mean is nearest. Only the first class has an accuracy."""

    Settings: ClassVar[type] = Settings
    reach: ClassVar[float] = 3

    means: np.ndarray
    backbone: str = _static("")
    groups: tuple = _static(())
    estimate: Estimate | None = dataclasses.field(default=None, metadata={"static": True})
    novelty_known: bool = _static(True)

    @classmethod
    def fit(cls, examples, settings, progress):
        pairs = list(zip(examples.images, examples.labels, strict=True))
        means = [
            np.concatenate([image[labels == k] for image, labels in pairs]).mean()
            for k in range(examples.classes)
        ]
        return cls._of(np.float32(means), str(settings.backbone), settings.features)

    @classmethod
    def _of(cls, means, backbone, groups):
        estimate = Estimate((0.875,) + (None,) * (len(means) - 1), "4 held-out images")
        return cls(means, backbone, tuple(groups), estimate)

    def tile_costs(self, inputs, request):
        return jnp.abs(inputs[..., :1] - self.means[None, None])

    def tile_novelty(self, inputs):
        return inputs[..., 0] / BRIGHTEST

    def state(self):
        names = [group.name for group in self.groups]
        return {"backbone": self.backbone, "groups": names}, {"means": self.means}

    @classmethod
    def restore(cls, values, arrays):
        groups = [plugins.find("features", name) for name in values["groups"]]
        return cls._of(arrays["means"], values["backbone"], groups)

    def summary(self):
        return {"backbone": self.backbone}
