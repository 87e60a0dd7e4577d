import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from experiments.peers import mixtures
from jaxtex.baselines.gmm_hmrf import gmm_hmrf
from jaxtex.errors import InputError
from jaxtex.metrics import area_quality

KEY = jax.random.key(0)
TRUTH = np.broadcast_to(np.arange(48) // 16, (40, 48))
MEANS = np.array([[90, 90, 140], [150, 110, 90], [110, 170, 120]])
IMAGE = np.random.default_rng(0).normal(MEANS[TRUTH], 20).clip(0, 255).astype(np.uint8)


def test_it_equals_the_same_steps_on_scikit_learn_and_improves_on_k_means():
    start = np.asarray(gmm_hmrf(IMAGE, key=KEY, em_steps=0))
    labels = gmm_hmrf(IMAGE, key=KEY)
    assert (labels == mixtures.gmm_hmrf(IMAGE, start=start)).mean() > 0.995
    assert area_quality(labels, TRUTH) > area_quality(start, TRUTH)


def test_a_batch_in_another_type_equals_its_images():
    images = np.stack([IMAGE, IMAGE[::-1]])
    expected = [gmm_hmrf(image, key=KEY) for image in images]
    assert (gmm_hmrf(images / np.float32(255), key=KEY) == np.stack(expected)).mean() > 0.995


@pytest.mark.parametrize(("shape", "blur"), [((40, 48, 3), 0.0), ((7, 9), 3.0)])
def test_a_flat_image_is_one_region(shape, blur):
    with jax.debug_nans(True):
        assert_array_equal(gmm_hmrf(np.full(shape, 77, np.uint8), key=KEY, blur=blur), 0)


def test_blurring_removes_the_noise():
    assert area_quality(gmm_hmrf(IMAGE, key=KEY, blur=1.0), TRUTH) > 0.94


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="regions"):
        gmm_hmrf(IMAGE, 0, key=KEY)
