import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from jaxtex.ops.resampling import at_pixels, enlarge, pool, trim

CELLS = np.random.default_rng(0).standard_normal((2, 5, 7), np.float32)


@pytest.mark.parametrize(("factor", "border"), [(2, 0), (2, 1), (4, 1), (16, 0)])
def test_enlarging_and_sampling_are_scipys_bilinear_zoom(factor, border):
    zoomed = ndimage.zoom(CELLS, (1, factor, factor), order=1, grid_mode=True, mode="nearest")
    enlarged = enlarge(jnp.asarray(CELLS), factor, border)
    np.testing.assert_allclose(enlarged, trim(zoomed, factor - border), atol=1e-5)
    rows, columns = np.indices((3 * factor, 5 * factor)).reshape(2, -1)
    expected = trim(zoomed, factor)[:, rows, columns].T
    np.testing.assert_allclose(at_pixels(CELLS, factor, rows, columns), expected, atol=1e-5)


def test_pooling_takes_the_mean_of_each_square():
    planes = CELLS[:, :4, :6]
    expected = planes.reshape(2, 2, 2, 3, 2).mean((2, 4))
    np.testing.assert_allclose(pool(jnp.asarray(planes), 2), expected, atol=1e-6)
