"""The baseline that the 2D LSTM's speed is a ratio of. Keep it as it is."""

# ruff: noqa: ANN001, ANN201, ANN202
# mypy: ignore-errors

import jax
import jax.numpy as jnp


def plain_scan_weights(hidden=30, channels=3, classes=11):
    shapes = [(4, 2 * hidden + channels + 1, 5 * hidden), (4, hidden, classes)]
    return [0.1 * jax.random.normal(jax.random.key(k), shape) for k, shape in enumerate(shapes)]


def plain_scan(weights, images):
    """A 2D LSTM's work done the obvious way: (B, H, W, C) to each direction's skewed logits."""
    batch, height, width, channels = images.shape

    def sweep(w, w_output, x):
        x = jnp.concatenate([x, jnp.ones((height, width, batch, 1))], -1)  # Bias, and the mask.
        flat = jnp.pad(x, [(0, 0), (0, height), (0, 0), (0, 0)]).reshape(-1, batch, channels + 1)
        skewed = flat[: height * (height + width - 1)].reshape(height, -1, batch, channels + 1)

        def diagonal(state, x_step):
            h_left, c_left = state
            h_up, c_up = (jnp.pad(v[:-1], [(1, 0), (0, 0), (0, 0)]) for v in state)
            *gates, g = jnp.split(jnp.concatenate([h_left, h_up, x_step], -1) @ w, 5, -1)
            i, f_left, f_up, o = map(jax.nn.sigmoid, gates)
            c = (i * jnp.tanh(g) + 0.5 * f_left * c_left + 0.5 * f_up * c_up) * x_step[..., -1:]
            h = o * jnp.tanh(c)
            return (h, c), h @ w_output

        zero = jnp.zeros((height, batch, len(w_output)))
        return jax.lax.scan(diagonal, (zero, zero), skewed.swapaxes(0, 1))[1]

    x = jnp.moveaxis(images, 0, 2)
    return jax.vmap(sweep)(*weights, jnp.stack([jnp.flip(x, a) for a in [(), 0, 1, (0, 1)]]))
