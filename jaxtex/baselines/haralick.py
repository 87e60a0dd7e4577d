"""Haralick features of the patch around each pixel, classified by Gaussian naive Bayes."""

import abc
import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Real

from jaxtex.backend import in_parallel
from jaxtex.core import tiling
from jaxtex.core.ids import UNLABELLED
from jaxtex.core.segmenter import Examples, Request, Segmenter
from jaxtex.core.tiling import Tile
from jaxtex.ops.cooccurrence import (
    DISTANCE,
    LEVELS,
    THIRTEEN_FEATURES,
    WINDOW,
    check_settings,
    haralick,
    patch_sums,
)
from jaxtex.progress import Progress

_TRAINING_SIDE = 1024  # The largest tile whose features the fit holds at once.
_VARIANCE_FLOOR = 1e-6
_ARRAYS = ("span", "means", "variances", "log_priors")


@dataclasses.dataclass(frozen=True)
class HaralickSettings:
    """See `jaxtex.haralick`. The fit draws nothing at random, so `seed` changes nothing."""

    window: int = WINDOW
    levels: int = LEVELS
    distance: int = DISTANCE
    seed: int = 0

    def __post_init__(self) -> None:
        check_settings(self.window, self.levels, self.distance)

    def patch(self) -> dict[str, Any]:
        """The keyword arguments that `haralick` takes from these settings."""
        return {"window": self.window, "levels": self.levels, "distance": self.distance}


def chroma(image: Real[ArrayLike, "H W 3"], window: int = WINDOW) -> Float[Array, "H W 5"]:
    """The mean and the spread of HSV's hue and saturation in each pixel's patch.

    Hue is an angle: its mean is given as the mean cosine and sine, and its spread as 1 minus the
    length of that vector. A grey pixel has no hue, and adds nothing to the vector.
    """
    margin = [(window // 2, window // 2)] * 2
    red, green, blue = (
        jnp.pad(c, margin, "reflect") for c in jnp.unstack(jnp.float32(image), axis=-1)
    )
    value = jnp.maximum(red, jnp.maximum(green, blue))
    width = value - jnp.minimum(red, jnp.minimum(green, blue))
    sixths = jnp.select(
        [value == red, value == green],
        [green - blue, blue - red + 2 * width],
        red - green + 4 * width,
    )
    hue = sixths / jnp.where(width > 0, width, 1) * (math.pi / 3)
    saturation = width / jnp.where(value > 0, value, jnp.inf)
    terms = [jnp.cos(hue) * (width > 0), jnp.sin(hue) * (width > 0), saturation, saturation**2]
    cosine, sine, mean, square = patch_sums(jnp.stack(terms), (window, window)) / window**2
    spread = jnp.sqrt(jnp.maximum(square - mean**2, 0))
    return jnp.stack([cosine, sine, 1 - jnp.hypot(cosine, sine), mean, spread], -1)


@dataclasses.dataclass(frozen=True)
class _NaiveBayes(Segmenter):
    """A classifier with an independent Gaussian for each class and feature.

    `span` is the lowest and the highest training value, between which grey levels are quantised.
    """

    span: Float[ArrayLike, " 2"]
    means: Float[ArrayLike, "K F"]
    variances: Float[ArrayLike, "K F"]
    log_priors: Float[ArrayLike, " K"]
    settings: HaralickSettings = dataclasses.field(metadata={"static": True})

    Settings = HaralickSettings

    @staticmethod
    @abc.abstractmethod
    def features(image: Array, span: Any, settings: HaralickSettings) -> Float[Array, "H W F"]:
        """The F features of each pixel of an (H, W, C) image."""

    @classmethod
    def fit(cls, examples: Examples, settings: HaralickSettings, progress: Progress) -> Self:
        low = min(float(image.min()) for image in examples.images)
        high = max(float(image.max()) for image in examples.images)
        span = np.array([low, high if high > low else low + 1], np.float32)

        def moments(job: tuple[Tile, np.ndarray]) -> np.ndarray:
            """The sums of 1, x and x squared, for each class and feature x."""
            tile, labels = job
            known = labels != UNLABELLED
            values = np.asarray(cls.features(tile.inputs, span, settings))[tile.keep][known]
            sums = np.zeros((examples.classes, 3, values.shape[-1]))
            for index in np.unique(labels[known]):
                x = values[labels[known] == index].astype(np.float64)
                sums[index] = np.broadcast_arrays(len(x), x.sum(0), (x * x).sum(0))
            return sums

        pairs = progress(list(zip(examples.images, examples.labels, strict=True)), "features")
        jobs = (
            (tile, labels[tile.region])
            for image, labels in pairs
            for tile in tiling.with_margins(image, _TRAINING_SIDE, settings.window // 2)
            if (labels[tile.region] != UNLABELLED).any()
        )
        counts, sums, squares = functools.reduce(np.add, in_parallel(moments, jobs)).swapaxes(0, 1)
        means = sums / counts
        overall = squares.sum(0) / counts.sum(0) - (sums.sum(0) / counts.sum(0)) ** 2
        # A constant feature gets variance 1 in every class, so that it favours none of them.
        floor = np.where(overall > 1e-10, _VARIANCE_FLOOR * overall, 1)
        variances = np.maximum(squares / counts - means**2, floor)
        log_priors = np.log(counts[:, 0] / counts[:, 0].sum())
        return cls(span, np.float32(means), np.float32(variances), np.float32(log_priors), settings)

    @property
    def reach(self) -> int:
        return self.settings.window // 2

    def tile_costs(self, inputs: Array, request: Request) -> Float[Array, "H W K"]:
        features = jnp.unstack(self.features(inputs, self.span, self.settings), axis=-1)
        means, variances = (jnp.transpose(a)[..., None, None] for a in (self.means, self.variances))
        costs = (jnp.log(self.variances).sum(-1) / 2 - self.log_priors)[:, None, None]
        for feature, mean, variance in zip(features, means, variances, strict=True):
            costs += (feature[None] - mean) ** 2 * (0.5 / variance)
        return jnp.moveaxis(costs, 0, -1)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return dataclasses.asdict(self.settings), {a: np.asarray(getattr(self, a)) for a in _ARRAYS}

    @classmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(**{name: arrays[name] for name in _ARRAYS}, settings=HaralickSettings(**values))

    def summary(self) -> dict[str, str]:
        low, high = np.asarray(self.span)
        return {
            "features": str(np.shape(self.means)[1]),
            "window": str(self.settings.window),
            "levels": f"{self.settings.levels}, from {low:g} to {high:g}",
            "distance": str(self.settings.distance),
        }


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class GrayHaralick(_NaiveBayes):
    """`haralick-gray`: six features in each of four directions."""

    @staticmethod
    @jax.jit(static_argnames="settings")
    def features(image: Array, span: Any, settings: HaralickSettings) -> Float[Array, "H W F"]:
        return haralick(image, span=tuple(span), **settings.patch()).reshape(*image.shape[:2], -1)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ColorHaralick(_NaiveBayes):
    """`haralick-color`: thirteen features averaged over the directions, and `chroma` for RGB."""

    @staticmethod
    @jax.jit(static_argnames="settings")
    def features(image: Array, span: Any, settings: HaralickSettings) -> Float[Array, "H W F"]:
        maps = haralick(image, features=THIRTEEN_FEATURES, span=tuple(span), **settings.patch())
        colour = [chroma(image, settings.window)] if image.shape[-1] == 3 else []
        return jnp.concatenate([maps.mean(2), *colour], -1)
