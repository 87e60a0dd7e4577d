"""Finds the gain and shift that make an image look like the training images.

Patches of the image are matched to training patches by what exposure does not change. The
correction is the one that best brings their brightness and contrast together too. It is applied
only where it clearly beats doing nothing and explains most of the image. So an image that merely
holds other shares of the classes, or a new material beside known ones, is left alone.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxtex.core.patches import fold_into
from jaxtex.features.code_maps import Encoder

_SIDE = 32
_ACROSS = 8  # An image is sampled at _ACROSS x _ACROSS places.
_PROTOTYPES = 16 * _ACROSS**2
_MATCHES = 24
_BRIGHTNESS, _CONTRAST = 10.0, 0.15  # Typical misfits, in grey levels and in log contrast.
_VARIETY = 3.0  # An image of one material can be made to look like any other: it is left alone.
_WORST = 9.0  # A patch that fits worse than this is unlike all, and counts no more.
_UNEXPLAINED = 0.3  # The share of such patches that a correction may leave,
_PER_STOP = 0.12  # less this for each doubling or halving: a bold one must explain more.
_CLEARLY = 1.5  # How much a correction must lower the mean misfit.


def sample_patches(image: Any, phase: Iterable[float] = (0.5, 0.5)) -> Any:
    """Evenly spread patches of a NumPy or JAX image."""

    def indices(length: int, offset: float) -> np.ndarray:
        starts = (np.arange(_ACROSS) + offset) / _ACROSS * max(length - _SIDE, 0)
        return fold_into(starts.astype(int)[:, None] + np.arange(_SIDE), length)

    rows, columns = map(indices, image.shape[:2], phase)
    patches = image[rows[:, None, :, None], columns[None, :, None, :]]
    return patches.reshape(_ACROSS**2, _SIDE, _SIDE, -1)


def prototypes(
    encoder: Encoder, images: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Descriptions of patches from all over the training images."""
    order = np.resize(rng.permutation(len(images)), min(max(len(images), 16), 256)).tolist()
    described = [_describe(encoder, sample_patches(images[n], rng.random(2))) for n in order]
    return np.resize(
        rng.permutation(np.concatenate(described)), (_PROTOTYPES, described[0].shape[1])
    )


@jax.jit
def _describe(encoder: Encoder, patches: Array) -> Float[Array, "patches features"]:
    """Brightness, log contrast, then what exposure leaves alone, in units of a typical misfit."""
    grey, *colours = encoder.planes(patches)
    mean = grey.mean((1, 2))

    def change(y: int, x: int) -> Array:
        steps = grey[:, y:, x:] - grey[:, : _SIDE - y, : _SIDE - x]
        return jnp.log(jnp.abs(steps).mean((1, 2)) + 0.3)

    changes = jnp.stack([change(*step) for n in (1, 3, 9) for step in ((0, n), (n, 0))], 1)
    contrast = changes.mean(1, keepdims=True)
    above = (grey > mean[:, None, None]).mean((1, 2))
    tints = [
        jnp.arcsinh(colour.mean((1, 2)) / jnp.exp(contrast[:, 0])) / 0.25 for colour in colours
    ]
    rest = jnp.stack([above / 0.1, *tints], 1)
    return jnp.concatenate([mean[:, None], contrast, (changes - contrast) / _CONTRAST, rest], 1)


@jax.jit
def corrected(encoder: Encoder, known: Array, patches: Array) -> Encoder:
    """The encoder for the image that `patches` came from, given the training `prototypes`."""
    seen = _describe(encoder, patches)
    unlike = sum((seen[:, n, None] - known[None, :, n]) ** 2 for n in range(2, seen.shape[1]))
    closeness, nearest = lax.top_k(-unlike, _MATCHES)
    handicap = closeness[:, :1] - closeness

    # Every pair of a gain and a mean brightness is tried, after no correction at all.
    gains, levels = jnp.meshgrid(
        2 ** jnp.linspace(-1.75, 1.75, 29, dtype=seen.dtype),
        jnp.linspace(8, 248, 41, dtype=seen.dtype),
    )
    shifts = jnp.append(0, levels - gains * seen[:, 0].mean())[None]
    gains = jnp.append(1, gains)[None]

    def nearer(least: Array, match: tuple[Array, Array]) -> tuple[Array, None]:
        handicap, prototype = match
        brightness = (gains * seen[:, :1] + shifts - prototype[:, :1]) / _BRIGHTNESS
        contrast = (seen[:, 1:2] + jnp.log(gains) - prototype[:, 1:2]) / _CONTRAST
        return jnp.minimum(least, handicap[:, None] + brightness**2 + contrast**2), None

    worst = jnp.full((len(seen), gains.size), _WORST, jnp.float32)
    misfits = lax.scan(nearer, worst, (handicap.T, known[nearest.T]))[0]
    best = misfits.mean(0).at[0].add(-_CLEARLY).argmin()
    allowance = _UNEXPLAINED - _PER_STOP * jnp.abs(jnp.log2(gains[0, best]))
    explained = (misfits[:, best] == _WORST).mean() <= allowance
    variety = seen[:, 2:].var(0).sum()
    best = jnp.where(explained & (variety > _VARIETY), best, 0)
    return encoder.exposed(gains[0, best], shifts[0, best])
