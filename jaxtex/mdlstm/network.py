"""The network, in Flax Linen. Images are (B, H, W, C), standardised by the caller."""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtex.errors import InputError
from jaxtex.mdlstm.cells import CELLS, GATES, Cell
from jaxtex.mdlstm.sweep import Weights, sweep
from jaxtex.mdlstm.wavefront import DIRECTIONS

INITIAL_RANGE = 0.1
_FORGET_GATES = np.array([0, 1, 1, 0, 0], np.float32).reshape(1, GATES, 1)


def layer_weights(params: Mapping[str, Array]) -> Weights:
    """A `Layer`'s parameters in the form that the sweep takes."""
    sources = params["w_row"], params["w_col"], params["w_input"], params["bias"][..., None]
    gates = jnp.concatenate(sources, -1).swapaxes(1, 2)
    return Weights(gates, params["peephole"], params["w_output"])


class Layer(nn.Module):
    """Four directions of 2D LSTM units, and a linear map from all their outputs.

    Model files hold the parameters under these names and shapes, so neither may change:

        w_input, w_row, w_col   (direction, gate, unit, source), with gates i, f_r, f_c, g, o
        bias                    (direction, gate, unit)
        peephole                (direction, gate but g, unit)
        w_output, bias_output   (direction, output, unit) and (output,)
    """

    hidden: int
    outputs: int
    cell: Cell
    forget_bias: float
    input_gain: float

    @nn.compact
    def __call__(self, images: Float[Array, "B H W C"]) -> Float[Array, "B H W K"]:
        def uniform(name: str, *shape: int, gain: float = 1, centre: ArrayLike = 0) -> Array:
            limit, mean = gain * INITIAL_RANGE, jnp.asarray(centre)
            return self.param(
                name, lambda key: mean + jax.random.uniform(key, shape, "f4", -limit, limit)
            )

        directions, channels = len(DIRECTIONS), images.shape[-1]
        units = directions, GATES, self.hidden
        input_gain = self.input_gain * (3 / channels) ** 0.5
        params = {
            "w_input": uniform("w_input", *units, channels, gain=input_gain),
            "w_row": uniform("w_row", *units, self.hidden),
            "w_col": uniform("w_col", *units, self.hidden),
            "bias": uniform("bias", *units, centre=self.forget_bias * _FORGET_GATES),
            "peephole": uniform("peephole", directions, GATES - 1, self.hidden),
            "w_output": uniform("w_output", directions, self.outputs, self.hidden),
        }
        bias = uniform("bias_output", self.outputs)
        outputs = sweep(self.cell, layer_weights(params), images.astype(bias.dtype))
        return outputs + bias[None, None, None]


class MDLSTM(nn.Module):
    """A 2D LSTM that gives each pixel's logits (Byeon and Breuel, 2014).

    The defaults are the paper's single layer, with a stable cell.

    >>> images = jnp.zeros((2, 5, 7, 3))
    >>> network = MDLSTM(hidden=4, classes=11)
    >>> variables = jax.jit(network.init)(jax.random.key(0), images)
    >>> network.apply(variables, images).shape
    (2, 5, 7, 11)

    Attributes:
      hidden: the units in each direction of each layer.
      classes: the number of logits.
      cell: "halved", "leifert" or the paper's "graves"; see `Cell`.
      gate_clip: clips each gate's error at each pixel in the backward pass, as RNNLIB does.
      forget_bias: the initial mean of the forget gates' biases. The paper's is 0.
      input_gain: scales the initial input weights, which for RGB start at +-0.1 in the paper.
      layers: the number of stacked layers.
      stem: the number of 3x3 convolutions before the first layer.
      width: the channels of the stem, and between layers.
      residual: whether a layer of `width` inputs and outputs adds to its input.
      normalise: whether a layer normalises inputs that are not the image's own.
    """

    hidden: int = 30
    classes: int = 11
    cell: str = CELLS[0]
    gate_clip: float | None = None
    forget_bias: float = 2.0
    input_gain: float = 8.0
    layers: int = 1
    stem: int = 0
    width: int = 32
    residual: bool = True
    normalise: bool = True

    @nn.compact
    def __call__(self, images: Float[ArrayLike, "B H W C"]) -> Float[Array, "B H W K"]:
        features = jnp.asarray(images)
        if features.ndim != 4 or not features.size:
            raise InputError(f"the network takes (B, H, W, C) images, not {features.shape}")
        if min(self.hidden, self.layers) < 1:
            raise InputError("the network needs at least 1 hidden unit and 1 layer")
        for index in range(self.stem):
            features = nn.gelu(nn.Conv(self.width, (3, 3), name=f"stem_{index}")(features))
        cell = Cell(self.cell, self.gate_clip)
        for index in range(self.layers):
            learned, last = bool(index or self.stem), index == self.layers - 1
            inputs = features
            if self.normalise and learned:
                inputs = nn.LayerNorm(name=f"norm_{index}")(features)
            width = self.classes if last else self.width
            outputs = Layer(
                self.hidden, width, cell, self.forget_bias, self.input_gain, name=f"layer_{index}"
            )(inputs)
            features = features + outputs if self.residual and learned and not last else outputs
        return features
