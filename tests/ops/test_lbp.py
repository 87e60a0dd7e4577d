import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.feature import local_binary_pattern

import jaxtex
from jaxtex.ops import lbp

PICTURE = np.random.default_rng(0).integers(0, 256, (48, 56), np.uint8)
CIRCLES = [(op.points, op.radius) for op in jaxtex.bank("PR")]


def traced_codes(image, points, radius):
    """As the search makes them: one compilation serves every circle."""
    return jax.jit(lbp.circle_codes)(image, lbp.circle(points, radius))


def differences(image, points, radius):
    """Each sample less its centre, in float64, with reflected borders."""
    angles = 2 * np.pi * np.arange(points) / points
    shifts = radius * np.stack([np.sin(angles), -np.cos(angles)], 1)
    pixels = image.astype(float)
    return np.stack([ndimage.shift(pixels, s, order=1, mode="mirror") - pixels for s in shifts])


def riu2(bits):
    changes = (bits != np.roll(bits, 1, 0)).sum(0)
    return np.where(changes <= 2, bits.sum(0), len(bits) + 1)


def test_every_circle_of_the_bank_equals_scikit_image_away_from_borders_and_ties():
    smooth = ndimage.gaussian_filter(PICTURE, 1.5)  # Noise alone has few uniform patterns.
    image = np.vstack([PICTURE, smooth])
    for points, radius in CIRCLES:
        clear = (np.abs(differences(image, points, radius)) > 5e-3).all(0)
        clear &= np.pad(np.ones(np.array(image.shape) - 12, bool), 6)
        expected = local_binary_pattern(image, points, radius, "uniform")
        assert clear.mean() > 0.3
        np.testing.assert_array_equal(traced_codes(image, points, radius)[clear], expected[clear])


@pytest.mark.parametrize(("points", "radius"), [(8, 1.0), (24, 3.0), (5, 1.3), (50, 6.5)])
def test_borders_and_ties_follow_the_definition(points, radius):
    image = PICTURE // 64
    expected = riu2(differences(image, points, radius) > -1e-9)
    np.testing.assert_array_equal(jaxtex.lbp_riu2(image, points, radius), expected)
    np.testing.assert_array_equal(traced_codes(image, points, radius), expected)


def test_the_grid_reads_the_eight_neighbours():
    image = PICTURE // 32
    padded = np.pad(image, 1, "reflect")
    ring = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
    bits = np.stack([padded[y : y + 48, x : x + 56] >= image for y, x in ring])
    np.testing.assert_array_equal(jaxtex.lbp_riu2(image, grid=True), riu2(bits))


@pytest.mark.parametrize("value", [23 / 255, 0.0, -7.3, 1e6 / 3])
def test_a_constant_image_has_code_p_on_every_circle(value):
    for points, radius in CIRCLES:
        assert (traced_codes(np.full((9, 9), value, np.float32), points, radius) == points).all()


@given(st.integers(0, 60000) | st.floats(-1e4, 1e4))
def test_a_ramp_has_code_13_at_any_offset(offset):
    assert jaxtex.lbp_riu2(np.indices((9, 9)).sum(0) + offset, 24, 3.0)[4, 4] == 13


@pytest.mark.parametrize("grid", [False, True])
@pytest.mark.parametrize("shape", [(3, 3), (1, 1), (1, 5)])
def test_corners_and_edges_of_a_flat_image_have_code_8(shape, grid):
    assert (jaxtex.lbp_riu2(np.full(shape, 100, np.uint8), grid=grid) == 8).all()


@pytest.mark.parametrize("points", [32, 36, 40])
def test_black_has_code_p_past_32_points(points):
    assert (jaxtex.lbp_riu2(np.zeros((8, 8), np.uint8), points, 4.0) == points).all()


@pytest.mark.parametrize("settings", [{"grid": True}, {}, {"points": 24, "radius": 3.0}])
def test_the_pixel_type_changes_no_code(settings):
    noise = np.random.default_rng(1).integers(0, 256, (400, 400), np.uint8)
    image = ndimage.gaussian_filter(noise, 1)
    expected = jaxtex.lbp_riu2(image, **settings)
    for twin in (image.astype(np.uint16) * 257, image / 255, jaxtex.highpass(image, 0)):
        np.testing.assert_array_equal(jaxtex.lbp_riu2(twin, **settings), expected)


def test_a_tile_has_the_codes_of_the_whole_image():
    image = jaxtex.lowpass(PICTURE, 0.1)
    whole, tile = (jaxtex.lbp_riu2(part, 16, 2.0) for part in (image, image[10:30, 20:50]))
    np.testing.assert_array_equal(tile[2:-2, 2:-2], whole[12:28, 22:48])


def test_vmap_equals_a_loop():
    images = PICTURE.reshape(2, 24, 56)
    expected = [jaxtex.lbp_riu2(image) for image in images]
    np.testing.assert_array_equal(jax.vmap(jaxtex.lbp_riu2)(images), expected)


@pytest.mark.parametrize("settings", [{"points": 0}, {"radius": 0.0}, {"points": 16, "grid": True}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(jaxtex.InputError, match="points"):
        jaxtex.lbp_riu2(PICTURE, **settings)
