"""GMM-HMRF on scikit-learn's k-means and mixtures, step for step as `jaxtex.gmm_hmrf` runs it."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from jaxtex.baselines.gmm_hmrf import KMEANS_STEPS

_COMPONENTS = 3
_EM_STEPS = 20
_MAP_STEPS = 20
_MIXTURE_STEPS = 5


def gmm_hmrf(image: np.ndarray, regions: int = 3, start: np.ndarray | None = None) -> np.ndarray:
    """Segments an (H, W, 3) image in 0..255, from k-means or from the labels `start`."""
    colours = image.reshape(-1, 3).astype(np.float64)
    if start is None:
        kmeans = KMeans(regions, n_init=1, max_iter=KMEANS_STEPS, random_state=0)
        start = kmeans.fit_predict(colours).reshape(image.shape[:2])
    labels = start
    mixtures = [_first_mixture(colours[labels.ravel() == k]) for k in range(regions)]
    for _ in range(_EM_STEPS):
        costs = np.full((regions, *labels.shape), np.inf)
        for k, mixture in enumerate(mixtures):
            if len(members := colours[labels.ravel() == k]) >= _COMPONENTS:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    mixture.fit(members)
                costs[k] = _energy(mixture, colours).reshape(labels.shape)
        for _ in range(_MAP_STEPS):
            members = labels == np.arange(regions)[:, None, None]
            m = np.pad(members.astype(np.int8), [(0, 0), (1, 1), (1, 1)])
            agreeing = m[:, :-2, 1:-1] + m[:, 2:, 1:-1] + m[:, 1:-1, :-2] + m[:, 1:-1, 2:]
            labels = np.argmin(costs - agreeing / 2, 0)
    return labels


def _first_mixture(colours: np.ndarray) -> GaussianMixture:
    brightness = colours.sum(1) - colours.sum(1).min()
    slices = (brightness / (brightness.max() + 1) * _COMPONENTS).astype(int)
    groups = [colours[slices == index] for index in np.unique(slices)]
    return GaussianMixture(
        len(groups),
        reg_covar=1,
        tol=0,
        max_iter=_MIXTURE_STEPS,
        warm_start=True,
        init_params="random_from_data",
        weights_init=[len(group) / len(colours) for group in groups],
        means_init=[group.mean(0) for group in groups],
        precisions_init=[np.linalg.inv(np.cov(g.T, bias=True) + np.eye(3)) for g in groups],
    )


def _energy(mixture: GaussianMixture, colours: np.ndarray) -> np.ndarray:
    parts = zip(mixture.means_, mixture.precisions_cholesky_, strict=True)
    return mixture.weights_ @ [
        (((colours - mean) @ root) ** 2).sum(1) / 2 - np.log(root.diagonal()).sum()
        for mean, root in parts
    ]
