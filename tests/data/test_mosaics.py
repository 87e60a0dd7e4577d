import numpy as np
import pytest

from jaxtex.core import patches
from jaxtex.data.mosaics import quadrant_mosaics, quarters, voronoi_mosaics

TEXTURES = np.random.default_rng(0).random((7, 20, 30, 3))


def test_quadrants_are_four_distinct_whole_textures():
    for image, labels in zip(*quadrant_mosaics(TEXTURES, 5), strict=True):
        assert len(np.unique(labels)) == 4
        for part, label in zip(quarters(image), quarters(labels), strict=True):
            np.testing.assert_array_equal(part, TEXTURES[np.unique(label).item()])


def test_voronoi_pixels_keep_their_places():
    for image, labels in zip(*voronoi_mosaics(TEXTURES, 5), strict=True):
        assert 2 <= len(np.unique(labels)) <= 5
        for label in np.unique(labels):
            np.testing.assert_array_equal(image[labels == label], TEXTURES[label][labels == label])


@pytest.mark.parametrize("make", [quadrant_mosaics, voronoi_mosaics])
def test_the_seed_decides(make):
    first, again, other = (make(TEXTURES, 3, seed)[1] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_patches_keep_a_rare_class_and_label_no_padding():
    labels = np.zeros((100, 100), np.int16)
    labels[99, 99] = 1
    image = np.arange(10000).reshape(100, 100, 1)
    images, masks = patches.cut_patches([image], [labels], 16, 3, np.random.default_rng(0))
    assert masks.shape == (3, 16, 16)
    assert images[masks == 1].tolist() == [[9999]]
    assert (masks[-1] >= 0).sum() == 16


def test_stripes_split_every_class_evenly_along_its_length():
    labels = np.full((10, 40), -1)
    labels[2], labels[4:, 5] = 0, 1
    numbers = patches.stripes(labels, 2)
    assert numbers[2].tolist() == [0] * 20 + [1] * 20
    assert numbers[4:, 5].tolist() == [0, 0, 0, 1, 1, 1]
    assert (numbers[labels < 0] == -1).all()
