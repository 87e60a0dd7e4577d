"""Under pytest, jaxtyping's hook checks every annotation in the package. See pyproject.toml."""

import jax.numpy as jnp
import pytest
from jaxtyping import TypeCheckError

from jaxtex.ops.potts import potts_messages


def test_an_argument_whose_shape_disagrees_with_another_is_caught():
    costs, prices = jnp.zeros((2, 4, 6)), jnp.ones((4, 6))
    with pytest.raises(TypeCheckError, match="parameter 'right'"):
        potts_messages(costs, prices, prices.T)
