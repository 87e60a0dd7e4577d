"""The largest input that jaxtex accepts, and the chunks that bound its temporary arrays."""

from collections.abc import Iterator

from jaxtex.errors import InputError

MAX_PIXELS = 2**30
MAX_CHANNELS = 512
MAX_CLASSES = 256

_CHUNK_PIXELS = 2**20


def check_size(height: int, width: int, channels: int = 1) -> None:
    """Refuses an image past the limits. Needs only what a file's header holds."""
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")
    if channels > MAX_CHANNELS:
        raise InputError(
            f"{channels} channels is past the limit of {MAX_CHANNELS}; "
            "images are (height, width, channels)"
        )


def row_chunks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Cuts the rows of an image into chunks, so that a huge image needs no huge temporaries."""
    rows = max(1, _CHUNK_PIXELS // shape[1])
    return (slice(start, start + rows) for start in range(0, shape[0], rows))
