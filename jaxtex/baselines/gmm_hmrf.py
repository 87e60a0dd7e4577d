"""Unsupervised segmentation by Gaussian mixtures in a hidden Markov random field.

Wang, "GMM-based hidden Markov random field for color image and 3D volume segmentation",
arXiv:1212.4527. A Gaussian's energy is linear in the monomials 1, x and x x^T of a colour, and its
fit needs only their sums, so both halves of each EM step are one matrix product.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jaxtex.backend import exact_matmul
from jaxtex.errors import InputError
from jaxtex.ops.intensity import full_range

KMEANS_STEPS = 20
_RIDGE = 1.0  # Added to every variance, so that a flat region still has a finite energy.
_DISAGREEMENT = 0.5  # The cost of each neighbour that has another label.


class _Mixtures(NamedTuple):
    """For each region and component: its weight, and its energy's coefficient of each monomial."""

    weights: Float[Array, "K G"]
    coefficients: Float[Array, "K G M"]


@functools.partial(
    jax.jit,
    static_argnames=("regions", "blur", "components", "em_steps", "map_steps", "mixture_steps"),
)
def gmm_hmrf(
    image: ArrayLike,
    regions: int = 3,
    *,
    key: PRNGKeyArray,
    blur: float = 0.0,
    components: int = 3,
    em_steps: int = 20,
    map_steps: int = 20,
    mixture_steps: int = 5,
) -> Int[Array, "*B H W"]:
    """Splits an image by colour into at most `regions` labels, numbered from 0 in no fixed order.

    Args:
      image: (H, W), (H, W, C), or a batch (B, H, W, C). Integers are scaled from their type's
        range to 0..255, and so are floats in 0..1; other floats are taken as they are.
      regions: the number of labels.
      key: seeds the k-means start. Every image of a batch uses it.
      blur: the sigma of a Gaussian blur that comes first, in pixels.
      components: Gaussians in each label's mixture.
      em_steps: rounds of fitting the mixtures to the labels, then relabelling. 0 gives k-means.
      map_steps: updates of all pixels at once, in each round.
      mixture_steps: EM steps of the mixtures in each round, from where the last round left them.

    Returns:
      (H, W) int32 labels from 0 to `regions - 1`, or (B, H, W) for a batch.

    Raises:
      InputError: if the image has another shape, `regions` or `components` is below 1, or `blur` is
        negative.

    >>> halves = np.repeat(np.uint8([[20, 20, 20, 200, 200, 200]]), 4, 0)
    >>> labels = gmm_hmrf(halves, 2, key=jax.random.key(0))
    >>> (labels[0] == labels[0, 0]).tolist()
    [True, True, True, False, False, False]
    """
    if jnp.ndim(image) not in (2, 3, 4) or not jnp.size(image):
        raise InputError(f"expected (H, W), (H, W, C) or (B, H, W, C), not {jnp.shape(image)}")
    if regions < 1 or components < 1 or blur < 0:
        raise InputError("regions and components must be at least 1, and blur at least 0")

    def segment(one: Array) -> Array:
        colours = _colours(one, blur)
        flat = colours.reshape(len(colours), -1)
        monomials = _monomials(flat)
        labels = _kmeans(flat, regions, key)

        def refit(labels: Array, mixtures: _Mixtures) -> _Mixtures:
            shares = _responsibilities(mixtures, monomials, labels)
            return _fit(monomials, labels, shares, regions)

        def one_round(_: Array, state: tuple[Array, _Mixtures]) -> tuple[Array, _Mixtures]:
            labels, mixtures = state
            mixtures = jax.lax.fori_loop(0, mixture_steps, lambda _, m: refit(labels, m), mixtures)
            costs = _unary(mixtures, monomials).reshape(regions, *one.shape[:2])
            return _relabel(labels.reshape(one.shape[:2]), costs, map_steps).ravel(), mixtures

        start = _fit(monomials, labels, _by_brightness(flat, labels, regions, components), regions)
        labels, _ = jax.lax.fori_loop(0, em_steps, one_round, (labels, start))
        return labels.reshape(one.shape[:2])

    images = jnp.atleast_3d(image)
    return jax.lax.map(segment, images) if images.ndim == 4 else segment(images)


def _colours(image: Array, blur: float) -> Float[Array, "C H W"]:
    """The blurred colours in units of 0..255, minus their mean to keep float32 accurate."""
    planes = jnp.moveaxis(image, -1, 0).astype(jnp.float32)
    if jnp.issubdtype(image.dtype, jnp.floating):
        planes *= jnp.where(planes.max() <= 1, 255, 1)
    else:
        planes *= 255 / full_range(image.dtype)
    planes -= planes[:, :1, :1]  # A flat image is now exactly 0, and stays so in the blur.
    if blur:
        radius = math.ceil(3 * blur)
        taps = np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * blur**2))
        smooth = functools.partial(
            jnp.convolve, v=taps / taps.sum(), mode="valid", precision="highest"
        )
        planes = jnp.pad(planes, [(0, 0), (radius, radius), (radius, radius)], "edge")
        planes = jnp.apply_along_axis(smooth, 2, jnp.apply_along_axis(smooth, 1, planes))
    return planes - planes.mean((1, 2), keepdims=True)


def _monomials(colours: Float[Array, "C N"]) -> Float[Array, "M N"]:
    """The upper triangle of z z^T, where z is 1 followed by the colour."""
    z = jnp.concatenate([jnp.ones_like(colours[:1]), colours])
    rows, columns = np.triu_indices(len(z))
    return z[rows] * z[columns]


def _cheapest(costs: Float[Array, "K *N"]) -> Int[Array, "*N"]:
    """`argmin(0)` as a chain of selects, which the CPU vectorises."""
    best, least = jnp.zeros(costs.shape[1:], jnp.int32), costs[0]
    for index in range(1, len(costs)):
        best, least = jnp.where(costs[index] < least, index, best), jnp.minimum(costs[index], least)
    return best


def _kmeans(colours: Float[Array, "C N"], regions: int, key: PRNGKeyArray) -> Int[Array, " N"]:
    """Lloyd's algorithm from a k-means++ start."""

    def distances(centres: Float[Array, "K C"]) -> Float[Array, "K N"]:
        squares = [(c[None] - m[:, None]) ** 2 for c, m in zip(colours, centres.T, strict=True)]
        return sum(squares[1:], squares[0])

    centres, odds = jnp.empty((0, len(colours)), jnp.float32), jnp.ones(colours.shape[1])
    for draw in jax.random.split(key, regions):
        chosen = colours[:, jax.random.categorical(draw, jnp.log(odds))]
        centres = jnp.concatenate([centres, chosen[None]])
        odds = distances(centres).min(0)

    def step(_: Array, centres: Array) -> Array:
        members = jax.nn.one_hot(_cheapest(distances(centres)), regions, axis=0, dtype=jnp.float32)
        counts = members.sum(1, keepdims=True)
        return jnp.where(
            counts > 0, exact_matmul(members, colours.T) / jnp.maximum(counts, 1), centres
        )

    return _cheapest(distances(jax.lax.fori_loop(0, KMEANS_STEPS, step, centres)))


def _by_brightness(
    colours: Array, labels: Array, regions: int, components: int
) -> Float[Array, "G N"]:
    """Assigns pixels to their first components, by equal slices of their region's brightness."""
    brightness = colours.sum(0)
    low = jax.ops.segment_min(brightness, labels, regions)[labels]
    high = jax.ops.segment_max(brightness, labels, regions)[labels]
    slices = ((brightness - low) / (high - low + 1) * components).astype(jnp.int32)
    return jax.nn.one_hot(slices.clip(max=components - 1), components, axis=0, dtype=jnp.float32)


def _fit(monomials: Array, labels: Array, shares: Float[Array, "G N"], regions: int) -> _Mixtures:
    """The M step of every region's mixture."""
    members = jnp.where(
        jax.nn.one_hot(labels, regions, axis=0, dtype=bool)[:, None], shares[None], 0
    )
    sums = exact_matmul(members, monomials.T)
    size = math.isqrt(2 * len(monomials))
    rows, columns = np.triu_indices(size)
    place = np.zeros((size, size), int)
    place[rows, columns] = place[columns, rows] = range(len(rows))
    counts = sums[..., 0]
    moments = (sums / jnp.maximum(counts, 1e-10)[..., None])[..., place]
    mean = moments[..., 1:, :1]
    # Rounding can leave a covariance with a negative eigenvalue.
    variances, axes = jnp.linalg.eigh(moments[..., 1:, 1:] - mean * mean.mT)
    variances = jnp.maximum(variances, 0) + _RIDGE
    whiten = axes.mT * jax.lax.rsqrt(variances)[..., None]
    affine = jnp.concatenate([-exact_matmul(whiten, mean), whiten], -1)
    form = exact_matmul(affine.mT, affine).at[..., 0, 0].add(jnp.log(variances).sum(-1))
    coefficients = form[..., rows, columns] * np.where(rows == columns, 0.5, 1)[None, None]
    return _Mixtures(counts / jnp.maximum(counts.sum(-1, keepdims=True), 1e-10), coefficients)


def _responsibilities(mixtures: _Mixtures, monomials: Array, labels: Array) -> Float[Array, "G N"]:
    """The E step: each pixel's share in the components of its own region."""
    logits = jnp.log(mixtures.weights)[..., None] - exact_matmul(mixtures.coefficients, monomials)
    own = jax.lax.select_n(jnp.broadcast_to(labels, logits.shape[1:]), *logits)
    # This is a softmax. It is written out because a CPU reduces a short leading axis slowly.
    odds = jnp.exp(own - functools.reduce(jnp.maximum, own)[None])
    return odds / functools.reduce(jnp.add, odds)[None]


def _unary(mixtures: _Mixtures, monomials: Array) -> Float[Array, "K N"]:
    """Each region's cost at each pixel: the weighted mean of its components' energies.

    A region that has lost all its pixels costs infinity, so it stays empty.
    """
    costs = exact_matmul((mixtures.weights[..., None] * mixtures.coefficients).sum(1), monomials)
    return jnp.where(mixtures.weights.any(1, keepdims=True), costs, jnp.inf)


def _relabel(labels: Int[Array, "H W"], costs: Float[Array, "K H W"], steps: int) -> Array:
    """Gives every pixel at once its cheapest label, given its four neighbours' labels."""

    def step(_: Array, labels: Array) -> Array:
        padded = jnp.pad(labels, 1, constant_values=-1)
        around = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
        agreeing = [sum(n == label for n in around) for label in range(len(costs))]
        return _cheapest(costs - _DISAGREEMENT * jnp.stack(agreeing))

    return jax.lax.fori_loop(0, steps, step, labels)
