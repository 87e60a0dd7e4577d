"""What a practitioner would use instead: features of each pixel, and a classifier on them.

`forest` is the recipe of ilastik, Trainable Weka and scikit-image. `boosted` adds DINOv2's last
tokens to the same filters, under Convpaint's CatBoost settings.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from skimage.feature import multiscale_basic_features

from jaxtex.errors import InputError
from jaxtex.features import dinov2
from jaxtex.features.backbones import Backbone
from jaxtex.features.layers import Parameters

PIXELS_AN_IMAGE = 8000

_IMAGENET_MEAN = np.array([[[0.485, 0.456, 0.406]]], np.float32)
_IMAGENET_DEVIATION = np.array([[[0.229, 0.224, 0.225]]], np.float32)

Features = Callable[[np.ndarray], np.ndarray]
"""Describes an image as an (F, H * W) array, with one column for each pixel."""


def filters(image: np.ndarray) -> np.ndarray:
    """Intensity, edges and texture at sigma 1 to 16, for each channel."""
    axis = -1 if image.ndim == 3 else None
    maps = multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=axis)
    return np.moveaxis(maps, 2, 0).reshape(maps.shape[2], -1).astype(np.float32)


@jax.jit
def _last_tokens(weights: Parameters, image: Array) -> Array:
    """The tokens of an image that is resized to the nearest whole number of patches."""
    sides = (dinov2.PATCH * round(side / dinov2.PATCH) for side in image.shape[:2])
    standardised = (image / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
    resized = jax.image.resize(standardised, (*sides, 3), "linear", antialias=False)
    return dinov2.features(weights, resized)["last"]


def filters_and_tokens(image: np.ndarray) -> np.ndarray:
    """The filters, and DINOv2's last tokens interpolated to each pixel."""
    pixels = np.atleast_3d(image)
    if pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3):
        raise InputError(f"boosted takes 8-bit grey or RGB, not {image.shape} {image.dtype}")
    weights = Backbone.named("dinov2").weights()
    tokens = _last_tokens(weights, pixels.astype(np.float32)).transpose(2, 0, 1)
    tokens = jax.image.resize(tokens, (len(tokens), *image.shape[:2]), "linear")
    return np.concatenate([filters(image), np.asarray(tokens).reshape(len(tokens), -1)])


def _random_forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(100, n_jobs=-1, random_state=seed)


def _boosted_trees(seed: int) -> Any:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(
        iterations=100,
        learning_rate=0.1,
        depth=5,
        random_seed=seed,
        verbose=0,
        allow_writing_files=False,
    )


@dataclasses.dataclass(frozen=True)
class PixelClassifier:
    """A trained peer."""

    features: Features
    classifier: Any

    def segment(self, image: np.ndarray) -> np.ndarray:
        """The id of each pixel's class."""
        return self.classifier.predict(self.features(image).T).reshape(image.shape[:2])


class Recipe(NamedTuple):
    """A peer's features, and a function that makes its untrained classifier from a seed."""

    features: Features
    classifier: Callable[[int], Any]

    def fit(
        self,
        images: Sequence[np.ndarray],
        masks: Sequence[np.ndarray],
        ignore: int | None,
        pixels_an_image: int = PIXELS_AN_IMAGE,
        seed: int = 0,
    ) -> PixelClassifier:
        """Trains on labelled pixels that are drawn at random from each image."""
        rng = np.random.default_rng(seed)
        rows, labels = [], []
        for image, mask in zip(images, masks, strict=True):
            drawn = rng.permutation(np.flatnonzero(mask != ignore))[:pixels_an_image]
            rows.append(self.features(image)[:, drawn].T)
            labels.append(mask.ravel()[drawn])
        classifier = self.classifier(seed).fit(np.concatenate(rows), np.concatenate(labels))
        return PixelClassifier(self.features, classifier)


PEERS = {
    "forest": Recipe(filters, _random_forest),
    "boosted": Recipe(filters_and_tokens, _boosted_trees),
}
