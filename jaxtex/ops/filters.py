"""Ideal band filters in the frequency domain (Waller et al., Eq. 3 and 4).

Sizes are in cycles per pixel, so they mean the same on any image shape, and may be traced. A filter
that would change nothing but the mean returns the image untouched: the rounding of an FFT round
trip breaks ties between pixels, and that alone changes about a third of the LBP codes.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from jaxtex import backend

_ROUNDING = 1 + 4e-7  # A frequency exactly on the cut-off must not fall outside it.


class Band(NamedTuple):
    """Keeps the frequencies above `highpass`, up to and including `lowpass`."""

    lowpass: Any = math.inf
    highpass: Any = -1.0

    def keeps(self, frequency: Any) -> Any:
        """Whether the band holds a radial frequency."""
        return (frequency <= self.lowpass * _ROUNDING) & (frequency > self.highpass * _ROUNDING)

    def is_bypassed(self, shape: tuple[int, ...]) -> Any:
        """Whether the band holds every non-zero frequency of an image of this shape."""
        highest = math.hypot(*(length // 2 / length for length in shape))
        return self.keeps(1 / max(shape)) & self.keeps(highest)


class Spectrum(NamedTuple):
    """The Fourier transform of an image minus its first pixel, and that pixel as `offset`.

    Subtracting the pixel keeps a flat image exactly flat. The coefficients are stored transposed,
    so that a CPU runs both passes of the inverse along contiguous memory, with no temporary copy.
    """

    offset: Float[Array, ""]
    coefficients: Complex[Array, "U H"]


def spectrum(image: Float[Array, "H W"]) -> Spectrum:
    """Transforms an image once, for any number of bands."""
    return Spectrum(image[0, 0], jnp.fft.fft(jnp.fft.rfft(image - image[0, 0]).T))


def synthesise(transform: Spectrum, band: Band, shape: tuple[int, ...]) -> Float[Array, "H W"]:
    """The image of one band of a spectrum."""
    rows = jnp.fft.fftfreq(shape[0], dtype=jnp.float32)[None]
    columns = jnp.fft.rfftfreq(shape[1], dtype=jnp.float32)[:, None]
    kept = jnp.where(band.keeps(jnp.sqrt(rows**2 + columns**2)), transform.coefficients, 0)
    if backend.forms().two_pass_fft:
        pixels = jnp.fft.irfft(jnp.fft.ifft(kept).T, shape[1])
    else:  # One call saves two passes over the image: a transposition and a scaling.
        pixels = jnp.fft.irfft2(kept.T, shape)
    return pixels + jnp.where(band.keeps(0.0), transform.offset, 0)


def _filter(image: ArrayLike, band: Band) -> Float[Array, "H W *C"]:
    def plane(pixels: Array) -> Array:
        filtered = synthesise(spectrum(pixels), band, pixels.shape)
        return jnp.where(band.is_bypassed(pixels.shape), pixels, filtered)

    pixels = jnp.asarray(image, jnp.float32)
    return plane(pixels) if pixels.ndim == 2 else jax.vmap(plane, 2, 2)(pixels)


@jax.jit
def lowpass(image: ArrayLike, size: ArrayLike) -> Float[Array, "H W *C"]:
    """Keeps the frequencies with sqrt((u/W)^2 + (v/H)^2) <= size, in each channel.

    Args:
      image: (H, W) or (H, W, C), of any numeric type.
      size: the cut-off in cycles per pixel. 0 keeps only the mean, and 0.71 or more keeps
        everything. It may be traced.

    Returns:
      float32 in the image's shape and units.

    >>> lowpass(jnp.array([[0, 2, 0, 2]]), 0.25).tolist()
    [[1.0, 1.0, 1.0, 1.0]]
    """
    return _filter(image, Band(lowpass=size))


@jax.jit
def highpass(image: ArrayLike, size: ArrayLike) -> Float[Array, "H W *C"]:
    """Drops the frequencies that `lowpass` keeps. Size 0 returns the image as it is.

    Args:
      image: (H, W) or (H, W, C), of any numeric type.
      size: the cut-off in cycles per pixel, from 0 to about 0.71. It may be traced.

    Returns:
      float32 in the image's shape and units. Its mean is 0, unless the cut-off is below the image's
        lowest non-zero frequency.

    >>> highpass(jnp.array([[0, 2, 0, 2]]), 0.25).tolist()
    [[-1.0, 1.0, -1.0, 1.0]]
    """
    return _filter(image, Band(highpass=size))
