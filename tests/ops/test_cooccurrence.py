import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.feature import graycomatrix

from experiments.peers.cooccurrence import per_patch, six_features, thirteen_features
from jaxtex.errors import InputError
from jaxtex.ops.cooccurrence import THIRTEEN_FEATURES, cooccurrence, haralick, quantise

IMAGE = np.random.default_rng(0).integers(0, 256, (13, 16), np.uint8)
IMAGE[:, :6] = 100  # Flat patches, nearly flat ones and noisy ones.


def test_haralicks_own_example():
    codes = np.uint8([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]])
    expected = graycomatrix(codes, [1], np.array([0, 3, 2, 1]) * np.pi / 4, 4, symmetric=True)
    assert_array_equal(cooccurrence(codes, 4), expected[:, :, 0].transpose(2, 0, 1))
    assert cooccurrence(codes, 4)[1, 0].tolist() == [4, 1, 0, 0]


def test_six_features_equal_scikit_images_at_every_pixel():
    assert_allclose(haralick(IMAGE), per_patch(six_features, IMAGE // 16), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("window", "levels", "distance"), [(9, 16, 1), (25, 64, 2)])
def test_thirteen_features_equal_mahotas_at_every_pixel(window, levels, distance):
    ours = haralick(
        IMAGE, features=THIRTEEN_FEATURES, window=window, levels=levels, distance=distance
    )
    reference = functools.partial(thirteen_features, distance=distance)
    expected = per_patch(reference, IMAGE // (256 // levels), window)
    assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


def test_flat_patches_under_vmap():
    features = ("contrast", "asm", "entropy", "correlation")
    flats = np.uint8([0, 23, 255])[:, None, None] * np.ones((9, 9), np.uint8)
    maps = jax.vmap(functools.partial(haralick, features=features))(flats)
    assert_array_equal(maps, np.broadcast_to([0, 1, 0, 1], maps.shape))


def test_every_type_quantises_alike():
    ramp = np.arange(256, dtype=np.uint8)[None]
    for image in ramp, ramp * np.uint16(257), ramp / np.float32(255):
        assert_array_equal(quantise(image), ramp // 16)


@pytest.mark.parametrize(
    "bad", [{"window": 8}, {"levels": 256}, {"distance": 9}, {"features": ("x",)}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))[:-1]):
        haralick(IMAGE, **bad)
