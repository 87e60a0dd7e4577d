import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxtex.mdlstm.batches import crops, flipped, shuffled
from jaxtex.mdlstm.fresh import fresh_mosaics
from jaxtex.mdlstm.inputs import Standardiser, Whitener


@given(st.integers(1, 9), st.integers(1, 12))
def test_each_epoch_holds_every_image_once(count, size):
    source = shuffled((np.arange(count), -np.arange(count)), size, 0)
    images, labels = np.concatenate([source(step) for step in range(count)], 1)
    assert (images == -labels).all()
    assert (np.sort(images.reshape(size, count)) == np.arange(count)).all()


def test_fresh_mosaics_depend_on_the_step_and_the_seed_alone():
    samples = [[np.zeros((9, 9, 1))], [np.ones((9, 9, 1))], [np.full((9, 9, 1), 2.0)]]
    first, again, later, other = (
        fresh_mosaics(samples, 2, seed, shapes=9)(step)[1]
        for seed, step in [(0, 3), (0, 3), (0, 4), (1, 3)]
    )
    assert (first == again).all()
    assert (first != later).any()
    assert (first != other).any()


def test_fresh_mosaics_fill_each_region_with_one_crop_of_one_sample_of_its_class():
    sizes = [[(60, 75), (52, 50)], [(50, 90)], [(70, 51), (50, 50), (55, 55)]]
    samples = [
        [np.dstack([*np.indices(size), np.full(size, 10 * k + n)]) for n, size in enumerate(group)]
        for k, group in enumerate(sizes)
    ]
    images, labels = map(np.asarray, fresh_mosaics(samples, 40, 0, side=50, shapes=5)(0))
    assert (images[..., 2] // 10 == labels).all()
    assert set(images[..., 2].flat) == {0, 1, 10, 20, 21, 22}
    crops = images - np.dstack([*np.indices((50, 50)), np.zeros((50, 50), int)])
    assert set(crops[images[..., 2] == 1][:, 0]) == {0, 1, 2}  # Every offset that fits.
    assert all(2 <= len(np.unique(crop.reshape(-1, 3), axis=0)) <= 8 for crop in crops)


def test_flips_keep_labels_with_their_pixels():
    labels = np.tile(np.arange(6).reshape(2, 3), (40, 1, 1))
    images, turned = flipped(lambda step: (labels[..., None], labels), 0)(0)
    assert (images[..., 0] == turned).all()
    assert set(turned[:, 0, 0].tolist()) == {0, 2, 3, 5}


def test_crops_find_a_rare_class_and_pad_small_images_without_labels():
    large, small = np.full((400, 300), -1, np.int16), np.zeros((7, 120), np.int16)
    large[399, 150] = 1
    images, labels = crops([large[..., None], small[..., None]], [large, small], 60, 0)(0)
    assert labels.shape == (60, 100, 100)
    assert (images[..., 0] == labels)[labels >= 0].all()
    counts = (labels >= 0).sum((1, 2))
    assert set(counts) == {1, 700}
    assert 20 < (counts == 1).sum() < 40


def test_standardising_pools_images_and_survives_a_flat_channel():
    rng = np.random.default_rng(0)
    images = [rng.integers(60_000, 60_010, (n, 5, 2)).astype(np.uint16) for n in (3, 20)]
    for image in images:
        image[..., 1] = 7
    pixels = Standardiser.of(images)(np.concatenate(images))
    np.testing.assert_allclose(pixels.mean((0, 1)), 0, atol=1e-3)
    np.testing.assert_allclose(pixels.std((0, 1)), [1, 0], atol=1e-3)


def test_whitening_takes_out_correlation_and_leaves_equal_channels_finite():
    rng = np.random.default_rng(0)
    image = rng.normal(size=(90, 80, 3)) @ [[9, 8, 7], [0, 4, 1], [0, 0, 5]]
    pixels = Whitener.of([image[:20], image[20:]])(image).reshape(-1, 3)
    np.testing.assert_allclose(np.cov(pixels.T), np.eye(3), atol=0.03)
    grey = image[..., [0, 0, 0]]
    np.testing.assert_allclose(Whitener.of([grey])(grey).var((0, 1)), 1 / 3, atol=0.01)
