"""One `get_config()` for each run.

Pick a variant as `--config=configs/NAME.py:VARIANT`, or several as `NAME.py:FIRST,SECOND`.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

Variants = dict[str, dict[str, Any]]
"""For each variant's name, the values that it overrides."""


def with_variants(
    config: ConfigDict,
    names: str,
    variants: Mapping[str, Mapping[str, Any]],
    *,
    inherited: Collection[str] = (),
) -> ConfigDict:
    """Overrides the values of a base config with those of the chosen variants.

    Args:
      config: the base config, which is changed in place.
      names: the chosen variants, with commas between them, or "" for none. Where two variants set
        the same value, the later one wins.
      variants: the values that each variant overrides. A nested dict overrides only its own keys.
      inherited: the variants of another config that `config` was built from. They have been
        applied already, so they need no entry in `variants`.

    Returns:
      The same config.

    Raises:
      ValueError: if a name is in neither `variants` nor `inherited`.
      KeyError: if a variant sets a key that the base config lacks.
    """
    known = list(dict.fromkeys([*inherited, *variants]))
    for name in filter(None, names.split(",")):
        if name not in known:
            raise ValueError(f"there is no variant {name!r}; choose from {', '.join(known)}")
        _override(config, variants.get(name, {}))
    return config


def _override(config: ConfigDict, values: Mapping[str, Any]) -> None:
    """Updates a config while it is locked, so that a misspelt key is refused and not added."""
    config.lock().update(values)
    config.unlock()


def data_path(name: str) -> str:
    """The default place of a data set: `data/NAME` under $JAXTEX_SHARED, or under ../shared."""
    return str(Path(os.environ.get("JAXTEX_SHARED", "../shared"), "data", name))
