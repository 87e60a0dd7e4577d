"""Bands of rows, for working on a huge image without huge temporaries."""

from collections.abc import Iterator

_BAND_PIXELS = 2**20


def bands(shape: tuple[int, ...]) -> Iterator[slice]:
    """Cuts an image's rows into bands."""
    rows = max(1, _BAND_PIXELS // shape[1])
    return (slice(start, start + rows) for start in range(0, shape[0], rows))
