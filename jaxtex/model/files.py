"""The model file: a NumPy .npz of arrays and JSON metadata, which never holds a pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxtex.errors import InputError
from jaxtex.io.atomic import replacing

FORMAT = "jaxtex-model"
VERSION = 2
MAX_BYTES = 2**30

# What reading a truncated or foreign file can raise.
_READ_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    ValueError,
    KeyError,
    TypeError,
    MemoryError,
    EOFError,
)


def write(path: str | os.PathLike, metadata: dict, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes a model file atomically, under exactly the name given."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **metadata})
    entries: dict[str, Any] = {"metadata": np.array(text), **arrays}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **entries)


def read(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The metadata and the arrays of a model file."""
    with Path(path).open("rb") as file:
        try:
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes")
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            metadata = json.loads(str(arrays.pop("metadata")))
            if metadata["format"] != FORMAT:
                raise ValueError("it is in another format")
            version = int(metadata["version"])
        except _READ_ERRORS as error:
            raise InputError(f"not a jaxtex model, or a truncated one ({error})") from error
    if version > VERSION:
        raise InputError(
            f"its format is {version}, and this jaxtex reads up to {VERSION}; upgrade jaxtex"
        )
    return metadata, arrays
