"""One `get_config()` for each run. Pick a variant as `--config=configs/NAME.py:VARIANT`."""

import os
from pathlib import Path


def data_path(name: str) -> str:
    """The default place of a data set: `data/NAME` under $JAXTEX_SHARED, or under ../shared."""
    return str(Path(os.environ.get("JAXTEX_SHARED", "../shared"), "data", name))
