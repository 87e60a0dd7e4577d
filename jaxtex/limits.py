"""The largest input that jaxtex accepts."""

from jaxtex.errors import InputError

MAX_PIXELS = 2**30
MAX_CHANNELS = 64
MAX_CLASSES = 256


def check_size(height: int, width: int, channels: int = 1) -> None:
    """Refuses an image past the limits. Needs only what a file's header holds."""
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")
    if channels > MAX_CHANNELS:
        raise InputError(
            f"{channels} channels is past the limit of {MAX_CHANNELS}; "
            "images are (height, width, channels)"
        )
