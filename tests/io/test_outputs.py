import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from jaxtex.data.synthetic import synthetic_textures
from jaxtex.errors import InputError
from jaxtex.io import outputs
from jaxtex.io.images import read_image, read_with_resolution
from jaxtex.io.labels import read_labels
from jaxtex.plots.colours import class_colours
from jaxtex.plots.display import overlay


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(
    ("ids", "mode"),
    [((0, 1), "P"), ((85, 170, 255), "P"), ((1, 300), "I;16"), ((0x0000FF, 0xFF8000), "RGB")],
)
def test_labels_come_back(tmp_path, name, ids, mode):
    labels = np.resize(ids, (5, 7))
    outputs.write_labels(tmp_path / name, labels, colour_ids=mode == "RGB")
    assert_array_equal(read_labels(tmp_path / name), labels)
    assert Image.open(tmp_path / name).mode == mode
    assert outputs.is_result(tmp_path / name)


def test_wide_ids_need_a_tiff(tmp_path):
    labels = np.array([[-1, 70_000]])
    outputs.write_labels(tmp_path / "a.tif", labels)
    assert_array_equal(read_labels(tmp_path / "a.tif"), labels)
    with pytest.raises(InputError, match=r"ends in \.tif"):
        outputs.write_labels(tmp_path / "a.png", labels)


def test_every_class_has_its_own_colour():
    assert len(np.unique(class_colours(range(256)), axis=0)) == 256


@pytest.mark.parametrize("shape", [(9, 11), (1, 11), (9, 1)])
def test_probabilities_are_written_by_tiles(tmp_path, shape):
    shares = np.random.default_rng(0).random((*shape, 3), np.float32)
    with outputs.probability_writer(tmp_path / "p.tif", shape, ["é", "=1", "c"]) as write:
        for top, left in np.ndindex(3, 3):
            write(4 * top, 4 * left, shares[4 * top : 4 * top + 4, 4 * left : 4 * left + 4])
        assert not (tmp_path / "p.tif").exists()
    assert_array_equal(read_image(tmp_path / "p.tif"), shares, strict=True)
    with tifffile.TiffFile(tmp_path / "p.tif") as tiff:
        assert tiff.imagej_metadata["Labels"] == ["é", "=1", "c"]


@pytest.mark.parametrize(
    ("options", "unit", "name"),
    [
        ({"resolution": (4, 2), "resolutionunit": "CENTIMETER"}, 3, None),
        ({"resolution": (4, 2), "imagej": True, "metadata": {"unit": "micron"}}, 1, "micron"),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5,
                                    "PhysicalSizeXUnit": "µm"}}, 1, r"\u00B5m"),
    ],
)  # fmt: skip
def test_tiffs_keep_the_pixel_size(tmp_path, options, unit, name):
    tifffile.imwrite(tmp_path / "in.tif", np.eye(6, dtype=np.uint8), **options)
    image, resolution = read_with_resolution(tmp_path / "in.tif")
    outputs.write_labels(tmp_path / "labels.tif", image, resolution=resolution)
    outputs.write_image(tmp_path / "rgb.tif", overlay(image, image, [0, 1]), resolution)
    with outputs.probability_writer(tmp_path / "shares.tif", image.shape, "ab", resolution):
        pass
    for stem, shape in {"labels": (6, 6), "rgb": (6, 6, 3), "shares": (2, 6, 6)}.items():
        with tifffile.TiffFile(tmp_path / f"{stem}.tif") as tiff:
            assert (tiff.pages.first.resolution, tiff.pages.first.resolutionunit) == ((4, 2), unit)
            assert (tiff.imagej_metadata or {}).get("unit") == name
            assert tiff.asarray().shape == shape


def test_an_overlay_stretches_a_dim_16_bit_image():
    image = np.uint16([[0] * 500 + [235] * 500])
    dark, bright = overlay(image, np.ones_like(image), [1])[0, [0, -1]]
    assert_array_equal(bright - dark, [127] * 3)


def test_synthetic_textures_are_seeded_and_alike_in_brightness():
    first, again, other = (np.stack([*synthetic_textures(64, s).values()]) for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).mean() > 0.9
    assert np.ptp(first.mean((1, 2))) < 2
