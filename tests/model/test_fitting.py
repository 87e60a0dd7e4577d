import numpy as np
import pytest

import jaxtex
from jaxtex.data.synthetic import synthetic_textures

TEXTURES = synthetic_textures(64)
IMAGE = np.hstack([TEXTURES["clouds"], TEXTURES["grain"]])
RIGHT = np.indices(IMAGE.shape)[1] >= 64
COLOUR = np.dstack([IMAGE, IMAGE // 2, IMAGE])


def fit(images, masks=None, **options):
    return jaxtex.fit(images, masks or [RIGHT] * len(images), method="lbp", window=15, **options)


def test_ids_follow_the_order_of_the_names():
    model = jaxtex.fit_textures({"z": [IMAGE[:, :64]], "a": IMAGE[:, 64:]}, "lbp", window=15)
    assert (model.ids, model.names) == ((1, 2), ("a", "z"))
    assert np.mean(model.segment(IMAGE) == 2 - RIGHT) > 0.95


@pytest.mark.parametrize("ids", [(0, 255), (85.0, 170.0), (-3, 0xFF00FF)])
def test_a_masks_own_ids_come_back(ids):
    mask = np.where(RIGHT, ids[1], ids[0])
    model = fit([IMAGE], [mask])
    assert model.ids == ids
    assert np.mean(model.segment(IMAGE) == mask) > 0.95


def test_ignored_pixels_are_no_class():
    scribbles = np.zeros(IMAGE.shape, np.uint8)
    scribbles[20:30, 10:50], scribbles[20:30, 80:120] = 7, 9
    model = fit([IMAGE], [scribbles], ignore=0, names={7: "clouds"})
    assert (model.ids, model.names) == ((7, 9), ("clouds", "9"))
    assert np.mean(model.segment(IMAGE) == 7 + 2 * RIGHT) > 0.95


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        ([IMAGE], [RIGHT[1:]], "image 0: the image's size is"),
        ([IMAGE, IMAGE], [RIGHT], "each image needs a mask"),
        ([IMAGE], [RIGHT * 0], "two classes"),
        ([IMAGE], [RIGHT * 0.5], "whole numbers"),
        ([IMAGE, np.where(RIGHT, IMAGE, np.nan)], [RIGHT] * 2, "image 1: .*NaN"),
        ([IMAGE], [np.arange(IMAGE.size).reshape(IMAGE.shape)], "past the limit of 256"),
        ([np.zeros((3, 64, 128))], [RIGHT], "128 channels"),
        ([IMAGE[0]], [RIGHT], "an image is"),
    ],
)
def test_bad_training_data_is_refused(images, masks, message):
    with pytest.raises(jaxtex.InputError, match=message):
        fit(images, masks)


def test_other_types_and_grey_saved_as_colour_give_the_same_labels():
    model = fit([np.dstack([IMAGE] * 3)])
    assert model.intensities.channels == 1
    wide = IMAGE.astype(">u2") * 257
    opaque = np.dstack([IMAGE, IMAGE, IMAGE, np.full_like(IMAGE, 255)])
    for twin in (wide, IMAGE / 255, IMAGE.astype(int), opaque, IMAGE[..., None]):
        np.testing.assert_array_equal(model.segment(twin), model.segment(IMAGE))


def test_a_grey_model_takes_the_grey_of_a_colour_image():
    assert np.mean(fit([IMAGE]).segment(COLOUR) == RIGHT) > 0.95


@pytest.mark.parametrize(
    ("training", "given", "message"),
    [
        (COLOUR, IMAGE, "3 channels.* has 1"),
        (np.dstack([COLOUR, IMAGE, IMAGE]), COLOUR, "5 channels.* has 3"),
        (IMAGE, IMAGE.astype(float), "off the scale"),
        (IMAGE, IMAGE.astype(np.uint16), "off the scale"),
        (IMAGE.astype(np.uint16), IMAGE, "off the scale"),
        (IMAGE.astype(float), IMAGE / 255, "off the scale"),
    ],
)
def test_an_image_unlike_the_training_images_is_refused(training, given, message):
    with pytest.raises(jaxtex.InputError, match=message):
        fit([training]).segment(given)


def test_stacks_are_many_images():
    model = jaxtex.fit(np.stack([IMAGE] * 2), np.stack([RIGHT] * 2), method="lbp", window=15)
    np.testing.assert_array_equal(model.segment(IMAGE), fit([IMAGE] * 2).segment(IMAGE))
    with pytest.raises(jaxtex.InputError, match="pass a list"):
        jaxtex.fit_textures({name: np.stack([TEXTURES[name]] * 2) for name in TEXTURES}, "lbp")


def test_training_takes_classes_of_very_different_brightness():
    for bright in (IMAGE * 2.0, IMAGE.astype(np.uint16) * 257):
        dim = IMAGE / 255 if bright.dtype.kind == "f" else IMAGE // 32
        assert jaxtex.fit_textures({"a": [dim], "b": [bright]}, "lbp").ids == (1, 2)


def test_a_saturated_last_channel_is_data_to_a_model_that_has_one():
    model = fit([np.dstack([COLOUR, IMAGE])])
    assert model.segment(np.dstack([COLOUR, np.full_like(IMAGE, 255)]), classes=1).all()
