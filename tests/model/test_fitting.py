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
        ([np.zeros((3, 64, 513))], [RIGHT], "513 channels"),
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
    left, right = np.hsplit(IMAGE, 2)
    model = jaxtex.fit_textures({"a": [left / 255], "b": [right * 2.0]}, "lbp", window=15)
    assert np.mean(model.segment(np.hstack([left / 255, right * 2.0])) == 1 + RIGHT) > 0.95


@pytest.mark.parametrize("convert", [lambda x: x.astype(np.uint16) * 257, lambda x: x / 255])
def test_training_brings_mixed_types_to_the_same_units(convert):
    """Only contrast tells these classes apart. Haralick's features depend on it, unlike LBP."""
    dim, bright = TEXTURES["grain"] // 4, TEXTURES["grain"]
    model = jaxtex.fit_textures({"a": [dim], "b": [convert(bright)]}, "haralick-gray")
    assert model.intensities.dtype == "uint8"
    unmixed = jaxtex.fit_textures({"a": [dim], "b": [bright]}, "haralick-gray")
    image = np.hstack([dim, bright])
    np.testing.assert_array_equal(model.segment(image), unmixed.segment(image))
    assert np.mean(model.segment(image) == 1 + RIGHT) > 0.95


def test_training_takes_a_dim_8_bit_class_beside_a_bright_16_bit_one():
    dim, bright = IMAGE[:, :64] // 32, IMAGE[:, 64:]
    model = jaxtex.fit_textures({"a": [dim], "b": [bright * np.uint16(257)]}, "lbp", window=15)
    assert np.mean(model.segment(np.hstack([dim, bright])) == 1 + RIGHT) > 0.95


def test_a_saturated_last_channel_is_data_to_a_model_that_has_one():
    model = fit([np.dstack([COLOUR, IMAGE])])
    saturated = np.dstack([COLOUR, np.full_like(IMAGE, 255)])
    assert model.intensities.channels == 4
    assert np.mean(model.segment(saturated) == RIGHT) > 0.95


def test_a_forced_class_takes_every_pixel_and_the_others_keep_their_own():
    names = "clouds", "grain", "spots"
    model = jaxtex.fit_textures({name: TEXTURES[name] for name in names}, "lbp", window=15)
    image = np.hstack([IMAGE, TEXTURES["spots"]])
    for id_, name in enumerate(names, 1):
        assert (model.segment(image, classes=name) == id_).all()
    free, limited = model.segment(image), model.segment(image, classes=[1, "grain"])
    assert np.mean(free == np.repeat([[1, 2, 3]], 64, 1)) > 0.85
    assert set(np.unique(limited)) == {1, 2}
    np.testing.assert_array_equal(limited[free != 3], free[free != 3])
    assert model.allowed(["spots", 1]).tolist() == [True, False, True]


def test_colour_ids_name_and_choose_classes_by_their_colour(tmp_path):
    mask = np.where(RIGHT, 0xFF0000, 0x0000FF)
    fit([IMAGE], [mask], colour_ids=True).save(tmp_path / "model.npz")
    model = jaxtex.load(tmp_path / "model.npz")
    assert (model.colour_ids, model.names) == (True, ("#0000ff", "#ff0000"))
    assert np.mean(model.segment(IMAGE) == mask) > 0.95
    assert (model.segment(IMAGE, classes="#ff0000") == 0xFF0000).all()
