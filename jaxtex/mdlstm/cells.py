"""One pixel's update in a 2D LSTM.

The cell is elementwise and knows nothing of layout, so the forward sweep, the backward sweep and a
fused kernel can all call it. Subscripts r and c are the previous row and the previous column.
"""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxtex.errors import InputError

CELLS = ("halved", "leifert", "graves")
GATES = 5  # The gates are i, f_r, f_c, g and o. All but g have a peephole.
STATE_LIMIT = 1e4


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _clip_error(value: Array, limit: float) -> Array:
    """The identity, with its gradient clipped to +-limit."""
    return value


_clip_error.defvjp(
    lambda value, limit: (value, None),
    lambda limit, _, error: (jnp.clip(error, -limit, limit),),
)


@dataclasses.dataclass(frozen=True)
class Cell:
    """The update of the state c and the output h from the gates' activations a.

        i   = sigmoid(a_i + p_i (c_r + c_c))        g   = tanh(a_g)
        f_r = sigmoid(a_fr + p_fr c_r)              f_c = sigmoid(a_fc + p_fc c_c)

        graves:   c = i g + f_r c_r + f_c c_c
        halved:   c = i g + (f_r c_r + f_c c_c) / 2
        leifert:  c = i g + f_c (f_r c_r + (1 - f_r) c_c)

        h = sigmoid(a_o + p_o c) tanh(c)

    `graves` is the paper's cell. Its state can double on every diagonal and overflow float32, so
    it is clamped at `STATE_LIMIT`, long after tanh has saturated. The state of the other two grows
    by at most 1 a diagonal. The state's error, which is the gradient of the loss with respect to c,
    can overflow in any cell where c stays near 0, as on a flat image, so it is always clamped.

    Attributes:
      kind: one of `CELLS`.
      gate_clip: if set, each gate's error at each pixel is clipped to this size, as RNNLIB does.
    """

    kind: str = CELLS[0]
    gate_clip: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in CELLS:
            raise InputError(f"unknown cell {self.kind!r}; choose from {', '.join(CELLS)}")

    def __call__(
        self, a: Sequence[Array], p: Sequence[Array], c_r: Array, c_c: Array, inside: Array | float
    ) -> tuple[Array, Array]:
        """Returns h and c. Both are zero where `inside` is 0 rather than 1."""
        i = self._sigmoid(a[0] + p[0] * (c_r + c_c))
        f_r = self._sigmoid(a[1] + p[1] * c_r)
        f_c = self._sigmoid(a[2] + p[2] * c_c)
        c = inside * i * jnp.tanh(self._gate(a[3]))
        if self.kind == "halved":
            c += 0.5 * inside * (f_r * c_r + f_c * c_c)
        elif self.kind == "leifert":
            c += inside * f_c * (c_c + f_r * (c_r - c_c))
        else:
            c = jnp.clip(c + inside * (f_r * c_r + f_c * c_c), -STATE_LIMIT, STATE_LIMIT)
        c = _clip_error(c, STATE_LIMIT)
        return self._sigmoid(a[4] + p[3] * c) * jnp.tanh(c), c

    def _gate(self, activation: Array) -> Array:
        return activation if self.gate_clip is None else _clip_error(activation, self.gate_clip)

    def _sigmoid(self, activation: Array) -> Array:
        return 0.5 * jnp.tanh(0.5 * self._gate(activation)) + 0.5  # tanh is faster than exp here.
