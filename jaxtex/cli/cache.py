"""The compilation cache, which lets a second run skip compiling."""

import os
import warnings
from pathlib import Path

import jax


def keep_compilations() -> None:
    """Turns on JAX's persistent cache, in the user's cache folder unless they chose another."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(caches / "jaxtex"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # With a read-only or damaged cache, JAX just compiles again, so its warning is not needed.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
