"""A filter bank and a random forest: the recipe of ilastik, Trainable Weka and scikit-image."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier


def features(image: np.ndarray) -> np.ndarray:
    """Intensity, edges and texture at sigma 1 to 16, for each channel."""
    axis = -1 if image.ndim == 3 else None
    return multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=axis)


@dataclasses.dataclass(frozen=True)
class Forest:
    """100 trees, on all cores."""

    trees: RandomForestClassifier

    @classmethod
    def fit(
        cls,
        images: Sequence[np.ndarray],
        masks: Sequence[np.ndarray],
        ignore: int | None,
        pixels: int,
        seed: int = 0,
    ) -> Self:
        """Trains on at most `pixels` labelled pixels, equally many from each image."""
        rng = np.random.default_rng(seed)
        rows, labels = [], []
        for image, mask in zip(images, masks, strict=True):
            drawn = rng.permutation(np.flatnonzero(mask != ignore))[: pixels // len(images)]
            rows.append(features(image).reshape(mask.size, -1)[drawn])
            labels.append(mask.ravel()[drawn])
        trees = RandomForestClassifier(100, n_jobs=-1, random_state=seed)
        return cls(trees.fit(np.concatenate(rows), np.concatenate(labels)))

    def segment(self, image: np.ndarray) -> np.ndarray:
        """The id of each pixel's class."""
        described = features(image)
        return self.trees.predict(described.reshape(-1, described.shape[-1])).reshape(
            image.shape[:2]
        )
