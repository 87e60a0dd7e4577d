"""The checker that jaxtyping's pytest hook wraps around every function in the package."""

from typing import Self

import numpy as np
from beartype import BeartypeConf, FrozenDict, beartype

_MEANINGS = {
    # An int passes for a float, as in mypy, and a NumPy scalar for the Python number of its kind.
    int: int | np.integer,
    float: float | int | np.floating | np.integer,
    # The hook wraps each method apart from its class, so beartype cannot tell what `Self` is.
    Self: object,
}

check = beartype(conf=BeartypeConf(hint_overrides=FrozenDict(_MEANINGS)))
