import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from jaxtex.data.synthetic import synthetic_textures
from jaxtex.errors import InputError
from jaxtex.io.labels import Mask, check_flat, read_labels, read_mask, with_common_ids

INDICES = np.uint8([[0, 1], [2, 1]]).repeat(8, 0).repeat(8, 1)
COLOURS = np.uint8([[0, 0, 0], [255, 0, 0], [0, 128, 255]])
COLOUR_IDS = np.array([0, 0xFF0000, 0x0080FF])


def save_palette(path, **options):
    image = Image.fromarray(INDICES)
    image.putpalette(COLOURS.tobytes())
    image.save(path, **options)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.gif", "a.bmp"])
def test_a_palette_mask_gives_its_indices(tmp_path, name):
    save_palette(tmp_path / name)
    assert_array_equal(read_labels(tmp_path / name), INDICES)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_colour_is_one_id_in_every_file(tmp_path, mode):
    for name, part in ("all.png", INDICES), ("some.tif", INDICES[:8]):
        Image.fromarray(COLOURS[part]).convert(mode).save(tmp_path / name)
        assert_array_equal(read_labels(tmp_path / name), COLOUR_IDS[part])


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32", "int64", "uint16", "uint8"])
def test_whole_values_of_any_type_are_the_ids(tmp_path, dtype):
    ids = np.array([85, 170, 255])[INDICES]
    tifffile.imwrite(tmp_path / "a.tif", ids.astype(dtype))
    labels = read_labels(tmp_path / "a.tif")
    assert_array_equal(labels, ids)
    assert labels.dtype.kind in "ui"


@pytest.mark.parametrize("value", [0.5, np.nan, 1e12])
def test_other_values_are_refused(tmp_path, value):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[1, value]]))
    with pytest.raises(InputError, match=r"a\.tif: .*whole numbers"):
        read_labels(tmp_path / "a.tif")


def test_a_soft_layer_keeps_only_the_strokes_own_colours(tmp_path):
    layer = Image.new("RGBA", (64, 64))
    for colour, line in (
        ("red", (0, 30, 64, 34)),
        ("blue", (30, 0, 36, 64)),
        ("black", (0, 55, 15, 55)),
    ):
        opacity = Image.new("L", layer.size)
        ImageDraw.Draw(opacity).line(line, 255, width=13)
        stroke = Image.new("RGBA", layer.size, colour)
        stroke.putalpha(opacity.filter(ImageFilter.GaussianBlur(1.5)))
        layer.alpha_composite(stroke)
    layer.save(tmp_path / "a.png")
    mask = read_mask(tmp_path / "a.png", scribbles=True)
    assert set(mask.ids[mask.labelled]) == {0xFF0000, 0x0000FF, 0}
    soft = np.array(layer)[..., 3] < 255
    assert not mask.labelled[soft].any()
    assert not read_labels(tmp_path / "a.png")[soft].any()


def test_a_half_transparent_layer_counts(tmp_path):
    Image.fromarray(np.dstack([COLOURS[INDICES], np.uint8(128) * (INDICES > 0)])).save(
        tmp_path / "a.png"
    )
    assert_array_equal(read_labels(tmp_path / "a.png"), COLOUR_IDS[INDICES])


def test_a_transparent_palette_entry_is_unlabelled_only_in_scribbles(tmp_path):
    save_palette(tmp_path / "a.png", transparency=2)
    assert read_mask(tmp_path / "a.png").labelled is None
    assert_array_equal(read_mask(tmp_path / "a.png", scribbles=True).labelled, INDICES != 2)


def test_jpeg_masks_are_refused_under_any_name(tmp_path):
    Image.fromarray(INDICES).save(tmp_path / "a.png", "JPEG")
    tifffile.imwrite(tmp_path / "a.tif", INDICES, compression="jpeg")
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="JPEG compression"):
            read_labels(file)


def test_a_mask_painted_over_the_photo_is_refused(shared):
    with pytest.raises(InputError, match=r"painted-over-mask\.tif: .*painted over"):
        read_labels(shared / "data/labelled/alloy/painted-over-mask.tif")


def test_grey_photos_and_blurred_masks_are_refused_but_many_classes_are_not():
    photo = synthetic_textures(64)["clouds"]
    photo[:30] = 255
    disc = np.hypot(*np.mgrid[-32:32, -32:32]) < 20
    for ids in photo, ndimage.gaussian_filter(disc * np.uint8(255), 1):
        with pytest.raises(InputError, match="specks"):
            check_flat(Mask(ids))
    check_flat(Mask(np.arange(256).reshape(16, 16).repeat(4, 0).repeat(4, 1)))


def test_masks_saved_in_different_modes_agree(tmp_path):
    save_palette(tmp_path / "palette.png")
    for name, values in {"rgb": COLOURS[INDICES], "grey": INDICES}.items():
        Image.fromarray(values).save(tmp_path / f"{name}.png")
    Image.fromarray(INDICES).convert("RGB").save(tmp_path / "grey-rgb.png")
    for names in ("palette", "rgb"), ("grey", "grey-rgb"):
        first, second = with_common_ids([read_mask(tmp_path / f"{name}.png") for name in names])
        assert_array_equal(first.ids, second.ids)
        assert first.colour_ids == second.colour_ids == ("rgb" in names)
