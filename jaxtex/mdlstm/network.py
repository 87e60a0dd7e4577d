"""The network, in Flax Linen. Images are (B, H, W, C), standardised by the caller."""

import math
from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtex.errors import InputError
from jaxtex.mdlstm.cells import CELLS, GATES, Cell
from jaxtex.mdlstm.stem import Convolution, Down, Up
from jaxtex.mdlstm.sweep import Weights, sweep
from jaxtex.mdlstm.wavefront import DIRECTIONS

INITIAL_RANGE = 0.1
_FORGET_GATES = np.array([0, 1, 1, 0, 0], np.float32).reshape(1, GATES, 1)


def layer_weights(params: Mapping[str, np.ndarray | Array]) -> Weights:
    """A `Layer`'s parameters in the form that the sweep takes."""
    sources = params["w_row"], params["w_col"], params["w_input"], params["bias"][..., None]
    gates = jnp.concatenate(sources, -1).swapaxes(1, 2)
    return Weights(gates, jnp.asarray(params["peephole"]), jnp.asarray(params["w_output"]))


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
        def uniform(
            name: str, *shape: int, gain: float = 1, centre: ArrayLike = 0
        ) -> np.ndarray | Array:
            limit, mean = gain * INITIAL_RANGE, jnp.asarray(centre)

            def draw(key: Array) -> Array:
                # Drawing a flat array gives the same numbers, and compiles much faster.
                flat = jax.random.uniform(key, (math.prod(shape),), "f4", -limit, limit)
                return mean + flat.reshape(shape)

            return self.param(name, draw)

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
      layers: the number of stacked layers. Each normalises its input and adds its output to it;
        without a stem, the first does neither, and the last gives the logits.
      stem: how often convolutions halve the resolution before the layers, and double it after.
      width: the channels between layers. The stem has half as many at each finer level.
    """

    hidden: int = 30
    classes: int = 11
    cell: str = CELLS[0]
    gate_clip: float | None = None
    forget_bias: float = 2.0
    input_gain: float = 8.0
    layers: int = 1
    stem: int = 0
    width: int = 64

    @nn.compact
    def __call__(self, images: Float[ArrayLike, "B H W C"]) -> Float[Array, "B H W K"]:
        """Computes the logits of a batch of images.

        Args:
          images: (B, H, W, C) floats, standardised to about mean 0 and deviation 1.

        Returns:
          (B, H, W, classes) logits.

        Raises:
          InputError: if the images have another shape, a size is out of range, or the cell is
            unknown.
        """
        pixels = jnp.asarray(images)
        if pixels.ndim != 4 or not pixels.size:
            raise InputError(f"the network takes (B, H, W, C) images, not {pixels.shape}")
        if min(self.hidden, self.layers, self.width, self.stem + 1) < 1:
            raise InputError("hidden, layers and width must be at least 1, and stem at least 0")
        levels = [pixels]
        for finer in reversed(range(self.stem)):
            levels.append(Down(max(self.width >> finer, 1))(levels[-1]))
        features = self._recurrent(levels.pop())
        for level in reversed(levels[1:]):
            features = Up(level.shape[-1])(features, level.shape[1:3])
            features += Convolution(level.shape[-1])(features + level)
        return Up(self.classes)(features, pixels.shape[1:3]) if self.stem else features

    def _recurrent(self, features: Array) -> Array:
        """The LSTM layers. Without a stem, the last one gives the logits."""
        cell = Cell(self.cell, self.gate_clip)
        for index in range(self.layers):
            raw, last = not (self.stem or index), not self.stem and index == self.layers - 1
            inputs = features if raw else nn.LayerNorm(name=f"norm_{index}")(features)
            width = self.classes if last else self.width
            outputs = Layer(
                self.hidden, width, cell, self.forget_bias, self.input_gain, name=f"layer_{index}"
            )(inputs)
            features = outputs if raw or last else features + outputs
        return features
