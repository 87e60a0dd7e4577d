"""Grey-level co-occurrence, and Haralick's features for the patch around every pixel.

No patch's matrix is ever built. A feature that is linear in the matrix is a box sum of a function
of pixel pairs. The others add up the matrix's cells in turn, each a box sum over the whole image.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import entr
from jaxtyping import Array, ArrayLike, Float, Int, Integer

from jaxtex import backend
from jaxtex.errors import InputError
from jaxtex.ops import fusion
from jaxtex.ops.intensity import full_range, grey

STEPS = ((0, 1), (-1, 1), (-1, 0), (-1, -1))
"""Rows down and columns right at 0, 45, 90 and 135 degrees. 45 is up and to the right."""

SIX_FEATURES = ("contrast", "energy", "homogeneity", "correlation", "dissimilarity", "asm")
THIRTEEN_FEATURES = (
    "asm",
    "contrast",
    "correlation",
    "variance",
    "homogeneity",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "entropy",
    "difference_variance",
    "difference_entropy",
    "information_1",
    "information_2",
)
WINDOW, LEVELS, DISTANCE = 9, 16, 1  # The defaults.
# Up to these limits, the integer numerator of every variance fits in 32 bits.
MAX_LEVELS = 64
MAX_WINDOW = 25


def quantise(
    image: ArrayLike, levels: int = LEVELS, span: tuple[ArrayLike, ArrayLike] | None = None
) -> Int[Array, "H W"]:
    """Cuts grey values into equal levels over `span`, by default the whole range of the type."""
    low, high = jnp.asarray(span or (0, full_range(jnp.result_type(image))), jnp.float32)
    scaled = (grey(image) - low) * levels / (high - low)
    return jnp.clip(jnp.floor(scaled), 0, levels - 1).astype(jnp.int32)


def cooccurrence(
    codes: Integer[ArrayLike, "H W"], levels: int, distance: int = DISTANCE
) -> Int[Array, "4 L L"]:
    """The symmetric co-occurrence counts of a whole image of levels, for each of `STEPS`.

    Args:
      codes: (H, W) grey levels from 0 to `levels - 1`, such as `quantise` gives.
      levels: L, the number of grey levels.
      distance: how many steps lie between the two pixels of a pair.

    Returns:
      (4, L, L) int32. Each pair of pixels is counted in both orders.

    >>> codes = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]])
    >>> cooccurrence(codes, 4)[1, 0].tolist()
    [4, 1, 0, 0]
    """
    empty = jnp.zeros((levels, levels), jnp.int32)
    counts = jnp.stack([empty.at[_pairs(jnp.asarray(codes), s, distance)].add(1) for s in STEPS])
    return counts + counts.mT


@functools.partial(jax.jit, static_argnames=("features", "window", "levels", "distance"))
def haralick(
    image: ArrayLike,
    *,
    features: tuple[str, ...] = SIX_FEATURES,
    window: int = WINDOW,
    levels: int = LEVELS,
    distance: int = DISTANCE,
    span: tuple[ArrayLike, ArrayLike] | None = None,
) -> Float[Array, "H W 4 F"]:
    """Features of the symmetric co-occurrence matrix of each pixel's patch, in four directions.

    Haralick, Shanmugam and Dinstein, "Textural features for image classification", 1973.

    Args:
      image: (H, W) or (H, W, C); it is made grey, and reflected at its borders.
      features: names from `SIX_FEATURES` and `THIRTEEN_FEATURES`. Entropies are in bits.
      window: the side of the patch, an odd number from 3 to 25.
      levels: the number of grey levels, from 2 to 64.
      distance: how many steps lie between the two pixels of a pair, from 1 to `window - 1`.
      span: the values to quantise over, by default the whole range of the image's type.

    Returns:
      (H, W, 4, F) float32: each of the F `features` at 0, 45, 90 and 135 degrees.

    Raises:
      InputError: if a feature is unknown, or `window`, `levels` or `distance` is out of range.

    >>> flat = haralick(np.full((9, 9), 7, np.uint8), features=("contrast", "asm", "correlation"))
    >>> flat[4, 4, 0].tolist()
    [0.0, 1.0, 1.0]
    """
    check_settings(window, levels, distance)
    if unknown := set(features) - {*SIX_FEATURES, *THIRTEEN_FEATURES}:
        raise InputError(f"there is no Haralick feature {unknown.pop()!r}")
    codes = jnp.pad(quantise(image, levels, span), window // 2, "reflect")
    directions = []
    for step in STEPS:
        box = (window - distance * abs(step[0]), window - distance * abs(step[1]))
        maps = _features(*_pairs(codes, step, distance), box, levels)
        directions.append(jnp.stack([maps[name] for name in features]))
    return jnp.stack(directions).transpose(2, 3, 0, 1)


def check_settings(window: int, levels: int, distance: int) -> None:
    """Raises `InputError` for settings that `haralick` cannot compute with."""
    if window % 2 == 0 or not 3 <= window <= MAX_WINDOW:
        raise InputError(f"window must be odd and from 3 to {MAX_WINDOW}, not {window}")
    if not 2 <= levels <= MAX_LEVELS:
        raise InputError(f"levels must be from 2 to {MAX_LEVELS}, not {levels}")
    if not 1 <= distance < window:
        raise InputError(f"distance must be from 1 to {window - 1}, not {distance}")


def patch_sums(values: Array, box: tuple[int, int]) -> Array:
    """The sum over each (height, width) box that lies wholly inside the last two axes.

    The work grows with the box's sides, so this is for small boxes.
    """
    for axis, side in zip((-2, -1), box, strict=True):
        # Without this, XLA computes each value again for every box that holds it.
        values = fusion.materialised(values)
        length = values.shape[axis] - side + 1
        shifted = (jax.lax.slice_in_dim(values, i, i + length, axis=axis) for i in range(side))
        values = fusion.total(shifted)
    return fusion.materialised(values)


def _pairs(codes: Array, step: tuple[int, int], distance: int) -> tuple[Array, Array]:
    """The two ends of every pair, placed at the top left of the pair's bounding box."""
    near, far = slice(0, -distance), slice(distance, None)
    ends = {0: (slice(None), slice(None)), 1: (near, far), -1: (far, near)}
    first, second = zip(ends[step[0]], ends[step[1]], strict=True)
    return codes[first], codes[second]


def _features(a: Array, b: Array, box: tuple[int, int], levels: int) -> dict[str, Array]:
    """Every feature in one direction. `jit` drops those that are not used."""
    n = math.prod(box)
    low, gap, total = jnp.minimum(a, b), jnp.abs(a - b), a + b
    gaps, gaps2, totals, totals2 = (patch_sums(v, box) for v in (gap, gap**2, total, total**2))
    # The numerator is an integer, so that a flat patch has a variance of exactly 0. Its two terms
    # may overflow, but their difference is still right.
    sum_variance = (n * totals2 - totals**2) / n**2
    contrast = gaps2 / n
    variance = (sum_variance + contrast) / 4

    def over_bins(codes: list[Array], bins: int, term: Callable[[Array, Array], Array]) -> Array:
        """Adds up `term(share, bin)` over the bins of each patch's histogram of `codes`."""
        most, group = n * len(codes), min(backend.forms().bins, bins)
        narrow = [c.astype(np.min_scalar_type(bins))[None] for c in codes]

        def add(index: Array, so_far: Array) -> Array:
            # The bins of this pass. Any that lie past the last bin count nothing.
            chosen = index * group + jnp.arange(group)[:, None, None]
            hits = ((c == chosen.astype(c.dtype)).astype(np.min_scalar_type(most)) for c in narrow)
            counts = patch_sums(fusion.total(hits), box)
            shares = jnp.where(counts == most, 1, counts / np.float32(most))
            return so_far + term(shares, chosen).sum(0)

        return jax.lax.fori_loop(0, -(-bins // group), add, jnp.zeros(gaps.shape, jnp.float32))

    def bits(share: Array, _: Array) -> Array:
        return entr(share) / math.log(2)

    # Number the cells of the matrix's upper triangle, diagonal by diagonal. The matrix is
    # symmetric, so a bin off the main diagonal stands for two cells.
    cells, cell = levels * (levels + 1) // 2, gap * (2 * levels + 1 - gap) // 2 + low
    asm = over_bins([cell], cells, lambda share, i: share**2 * jnp.where(i < levels, 1, 0.5))
    entropy = over_bins([cell], cells, bits) + patch_sums(jnp.sign(gap), box) / n
    marginal = over_bins([a, b], levels, bits)
    information = jnp.maximum(2 * marginal - entropy, 0)
    return {
        "asm": asm,
        "energy": jnp.sqrt(asm),
        "contrast": contrast,
        "dissimilarity": gaps / n,
        "homogeneity": patch_sums(1 / (1 + gap**2), box) / n,
        "correlation": 1 - contrast / jnp.where(variance > 0, 2 * variance, 1),
        "variance": variance,
        "sum_average": totals / n,
        "sum_variance": sum_variance,
        "sum_entropy": over_bins([total], 2 * levels - 1, bits),
        "entropy": entropy,
        "difference_variance": (n * gaps2 - gaps**2) / n**2,
        "difference_entropy": over_bins([gap], levels, bits),
        "information_1": -information / jnp.where(marginal > 0, marginal, 1),
        "information_2": jnp.sqrt(-jnp.expm1(-2 * information)),
    }
