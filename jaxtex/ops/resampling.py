"""Moves planes between grids whose strides differ by a whole factor.

Planes are (F, H, W). A cell of a coarse grid lies at the centre of the square that it stands for.
"""

from typing import Any

import numpy as np
from jaxtyping import Array, Float

from jaxtex.ops.fusion import materialised, total


def crop(planes: Any, shape: Any, y: int = 0, x: int = 0) -> Any:
    """The middle of the last two axes, or a rectangle that is moved from there."""
    top, left = (planes.shape[-2] - shape[0]) // 2 + y, (planes.shape[-1] - shape[1]) // 2 + x
    return planes[..., top : top + shape[0], left : left + shape[1]]


def trim(planes: Any, border: int) -> Any:
    """Drops a border on every side of the last two axes."""
    return crop(planes, [side - 2 * border for side in planes.shape[-2:]])


def pool(planes: Float[Array, "F H W"], factor: int) -> Float[Array, "F h w"]:
    """The mean of each square whose side is `factor`."""
    rows = materialised(total(planes[:, n::factor] for n in range(factor)))
    return total(rows[:, :, n::factor] for n in range(factor)) / factor**2


def enlarge(cells: Float[Array, "F h w"], factor: int, border: int = 0) -> Float[Array, "F H W"]:
    """Bilinear interpolation to a grid that is `factor` times finer.

    Args:
      cells: planes that have a border of one cell around the area to enlarge.
      factor: how many fine cells lie along each coarse one.
      border: how many fine cells of border the result keeps, at most `factor / 2`.

    Returns:
      The area on the fine grid, with its border.

    >>> import jax.numpy as jnp
    >>> enlarge(jnp.tile(jnp.array([0.0, 4.0, 8.0]), (1, 3, 1)), 2).tolist()
    [[[3.0, 5.0], [3.0, 5.0]]]
    """
    # Between each two neighbours lie `factor` fine cells, and the area starts half way along them.
    shares = ((np.arange(factor) + 0.5) / factor).astype(np.float32)
    count, height, width = cells.shape
    left, right = cells[:, :, :-1, None], cells[:, :, 1:, None]
    rows = (left + (right - left) * shares[None, None, None]).reshape(count, height, 1, -1)
    inner = [(side - 2) * factor + 2 * border for side in (height, width)]
    rows = materialised(crop(rows, (1, inner[1])))
    above, below = rows[:, :-1], rows[:, 1:]
    fine = above + (below - above) * shares[None, None, :, None]
    return crop(fine.reshape(count, -1, inner[1]), inner)


def at_pixels(cells: np.ndarray, stride: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The (pixels, F) bilinear samples of (F, h, w) NumPy planes that have a border of one cell."""
    (top, down), (left, across) = (np.divmod((p + 0.5) / stride + 0.5, 1) for p in (rows, columns))
    table = np.ascontiguousarray(cells.reshape(len(cells), -1).T)
    corner = (top * cells.shape[2] + left).astype(np.intp)
    down, across = (share.astype(np.float32)[:, None] for share in (down, across))
    upper, lower = (
        table[first] * (1 - across) + table[first + 1] * across
        for first in (corner, corner + cells.shape[2])
    )
    return upper * (1 - down) + lower * down
