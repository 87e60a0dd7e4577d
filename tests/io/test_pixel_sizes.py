import numpy as np
import pytest
import tifffile

from jaxtex.io.images import read_with_resolution


def imagej(unit, **options):
    return {"imagej": True, "resolution": (4, 4), "metadata": {"unit": unit}} | options


@pytest.mark.parametrize(
    ("options", "micrometres"),
    [
        (imagej("micron"), 0.25),
        (imagej("\\u00B5m"), 0.25),
        (imagej("\\u212B"), 0.25e-4),
        (imagej("nm"), 0.25e-3),
        (imagej("Millimetres"), 250),
        (imagej("um", resolution=(2, 8)), 0.25),
        (imagej("pixel"), None),
        (imagej("inch"), None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5}}, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeXUnit": "µm"}}, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 40, "PhysicalSizeXUnit": "nm"}}, 0.04),
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, 0.5),
        ({"resolution": (28.35, 28.35), "resolutionunit": "centimeter"}, None),  # It is 72 dpi.
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({}, None),
    ],
)
def test_only_a_real_length_is_a_pixel_size(tmp_path, options, micrometres):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8), np.uint8), **options)
    resolution = read_with_resolution(tmp_path / "a.tif")[1]
    assert resolution.micrometres == pytest.approx(micrometres)
