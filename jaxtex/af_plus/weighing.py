"""Weighs the experts by their logits at points that they did not train on."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize, special

_PULL = 1.0  # The price of the squared distance of the weights' shares from equal ones.
_SCALE_PULL = 0.005  # That of the squared logarithm of their sum, for labels that say little.
_USEFUL = 0.3  # The part of the mean weight below which an expert is dropped.
_INFORMED = 0.1  # The part of the best expert's gain over guessing, below which one is dropped.
_WRONG_LABELS = 0.05  # The loss expects this share, so that a few surprises cannot pull far.
_MOST_VALUES = 2**16  # Points times classes.


def weigh(logits: Mapping[str, np.ndarray], labels: np.ndarray) -> dict[str, np.float32]:
    """The weight of each expert that adds something.

    A few held-out images say little about the next one, so the weights are pulled towards being
    equal. An expert is dropped if it hardly beats guessing, or if its weight falls to a small part
    of the others' in spite of the pull.

    Args:
      logits: each expert's (points, K) logits.
      labels: the class of each point.

    Returns:
      What to multiply each kept expert's logits by, so that their sum is calibrated.
    """
    if len(np.unique(labels)) < 2:
        return dict.fromkeys(logits, np.float32(1 / len(logits)))
    classes = next(iter(logits.values())).shape[1]
    used = slice(max(_MOST_VALUES // classes, 4096))
    targets = np.arange(classes)[:, None] == labels[used]
    kept = _informed({n: np.ascontiguousarray(each[used].T) for n, each in logits.items()}, targets)
    while True:
        weights = dict(zip(kept, _best(np.stack([*kept.values()]), targets), strict=True))
        weakest = min(weights, key=weights.__getitem__)
        if weights[weakest] >= _USEFUL * np.mean([*weights.values()]):
            return weights
        del kept[weakest]


def _loss(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean of -ln of the true class's probability, and its gradient, for (K, points) logits."""
    shares = special.softmax(logits, 0)
    right = (1 - _WRONG_LABELS) * (shares * targets).sum(0)
    likelihood = right + _WRONG_LABELS / len(targets)
    return -float(np.log(likelihood).mean()), right / likelihood * (shares - targets) / len(right)


def _informed(logits: Mapping[str, np.ndarray], targets: np.ndarray) -> dict[str, np.ndarray]:
    """The experts that, at their best scale, clearly beat guessing by the classes' shares."""
    guess = np.broadcast_to(np.log(targets.mean(1, keepdims=True) + 1e-9), targets.shape)
    guessing = _loss(guess, targets)[0]
    gains = {
        name: max(
            guessing - _loss(guess + part * (each - guess), targets)[0] for part in (0, 0.3, 1)
        )
        for name, each in logits.items()
    }
    best = max(gains.values())
    if best < _INFORMED * guessing:
        # Corrections lie where experts fail. If all do badly there, their order is chance.
        return dict(logits)
    return {name: each for name, each in logits.items() if gains[name] >= _INFORMED * best}


def _best(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights with the least loss, for (experts, K, points) logits."""
    equal = np.full(len(logits), 1 / len(logits))

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, errors = _loss(np.einsum("e,ekp->kp", weights.astype(np.float32), logits), targets)
        total = weights.sum() + 1e-6
        uneven = weights / total - equal
        value += _PULL * uneven @ uneven + _SCALE_PULL * np.log(total) ** 2
        pulls = _PULL * (uneven - uneven @ weights / total) + _SCALE_PULL * np.log(total)
        return value, np.einsum("ekp,kp->e", logits, errors) + 2 * pulls / total

    best = optimize.minimize(
        objective, equal, jac=True, bounds=[(0, None)] * len(equal), tol=1e-5
    ).x
    # Held-out images that are unlike the rest call for weak evidence, which smoothing would then
    # overrule even where it is clear. So the sum is never below one expert's worth.
    return (best / min(best.sum(), 1) if best.any() else equal).astype(np.float32)
