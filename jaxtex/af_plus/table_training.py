"""Learns the tables, by softmax regression on window histograms.

A table is piecewise linear between ten knots. That shares strength between neighbouring codes,
and makes the regression three times smaller. The ten LBP codes each fall on a knot.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float, Integer, UInt8

from jaxtex.backend import exact_matmul
from jaxtex.features.code_maps import BINS
from jaxtex.ops.fusion import total

KNOTS = 10

_WRONG_LABELS = 0.02  # The loss expects this share, so that a stray stroke cannot pull far.
_ITERATIONS = 25
_einsum = functools.partial(jnp.einsum, precision="highest")  # Never TF32 or bfloat16.


def _hats(codes: Any, knot: Any) -> Array:
    return jnp.maximum(0, 1 - jnp.abs(codes * np.float32((KNOTS - 1) / (BINS - 1)) - knot))


@jax.jit
def window_histograms(taps: UInt8[Array, "points taps N"]) -> Float[Array, "points knots N"]:
    """Histograms over the knots, from the codes at some pixels of each point's window."""
    knots = jnp.arange(KNOTS, dtype=jnp.float32)[None, :, None]
    return total(_hats(codes[:, None], knots) for codes in taps.swapaxes(0, 1)) / taps.shape[1]


def _to_tables(weights: Float[Array, "knots N folds K"], bias: Array) -> Array:
    basis = _hats(jnp.arange(BINS)[:, None], jnp.arange(KNOTS)[None])
    logits = _einsum("bj,jnfk->fnbk", basis, weights)
    return -logits - bias[:, None, None] / weights.shape[1]


@functools.partial(jax.jit, static_argnames="classes")
def learn_tables(
    histograms: Float[Array, "points knots N"],
    labels: Integer[Array, " points"],
    weights: Float[Array, "points folds"],
    penalty: Float[Array, " N"],
    classes: int,
) -> Float[Array, "folds N bins K"]:
    """One set of tables for each weighting of the points. They share the matrix products."""
    points, folds = weights.shape
    features = histograms.reshape(points, -1)
    mean = features.mean(0, keepdims=True)
    features -= mean
    penalty = jnp.tile(penalty, KNOTS)[:, None]
    # The optimiser works in whitened coordinates, in which it needs tens of steps, not hundreds.
    identity = jnp.eye(features.shape[1], dtype=jnp.float32)
    gram = exact_matmul(features.T, features) / points
    root = jnp.linalg.cholesky(0.3 / classes * gram + penalty * identity)
    whitening = jax.scipy.linalg.solve_triangular(root, identity, lower=True).T
    targets = jax.nn.one_hot(labels, classes, dtype=jnp.float32)[:, None]

    def unpack(parameters: Array) -> tuple[Array, Array]:
        return exact_matmul(whitening, parameters[1:]), parameters[:1] * classes**0.5

    def loss(parameters: Array) -> Array:
        slopes, bias = unpack(parameters)
        logits = (exact_matmul(features, slopes) + bias).reshape(points, folds, classes)
        right = jnp.exp((logits * targets).sum(2) - jax.nn.logsumexp(logits, 2))
        surprise = -jnp.log((1 - _WRONG_LABELS) * right + _WRONG_LABELS / classes)
        return (surprise * weights).sum() + (penalty * slopes**2).sum() / 2

    start = jnp.zeros((features.shape[1] + 1, folds * classes), jnp.float32)
    slopes, bias = unpack(minimise(loss, start, _ITERATIONS))
    bias = (bias - exact_matmul(mean, slopes)).reshape(folds, classes)
    return _to_tables(slopes.reshape(KNOTS, -1, folds, classes), bias)


@functools.partial(jax.jit, static_argnames="classes")
def count_tables(
    histograms: Array, labels: Array, weights: Array, penalty: Array, classes: int
) -> Float[Array, "folds N bins K"]:
    """The paper's tables, -ln of class histograms, in place of `learn_tables`."""
    shares = _einsum("pjn,pf,pk->jnfk", histograms, weights, jax.nn.one_hot(labels, classes))
    shares += penalty.min() / classes
    logs = jnp.log(shares / shares.sum(0, keepdims=True))
    return _to_tables(logs, jnp.zeros((weights.shape[1], classes)))


@jax.jit
def logits(
    tables: Float[Array, "folds N bins K"], histograms: Float[Array, "points knots N"]
) -> Float[Array, "folds points K"]:
    """The logits that each set of tables gives to windows with these histograms."""
    return -_einsum("pjn,fnjk->fpk", histograms, tables[:, :, :: (BINS - 1) // (KNOTS - 1)])


def minimise(loss: Callable[[Array], Array], start: Array, iterations: int) -> Array:
    """Some steps of L-BFGS."""
    search = optax.scale_by_backtracking_linesearch(8, increase_factor=1e3, store_grad=True)
    optimiser = optax.lbfgs(memory_size=6, scale_init_precond=True, linesearch=search)
    value_and_grad = optax.value_and_grad_from_state(loss)

    def step(_: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        parameters, state = carry
        value, grad = value_and_grad(parameters, state=state)
        updates, state = optimiser.update(
            grad, state, parameters, value=value, grad=grad, value_fn=loss
        )
        return parameters + updates, state

    with jax.enable_x64(False):  # Otherwise the line search mixes float64 into float32 steps.
        return lax.fori_loop(0, iterations, step, (start, optimiser.init(start)))[0]
