"""Feature groups, and how they are computed for any rectangle of an image."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import jaxtex
from jaxtex.features import code_maps, filters
from jaxtex.features.backbones import Backbone
from jaxtex.features.extraction import BUILT_IN, Extractor, ImageFeatures
from jaxtex.features.planes import Planes

NOISE = np.random.default_rng(0).normal(120, 200, (640, 608, 1))
IMAGE = ndimage.gaussian_filter(NOISE, (1.5, 1.5, 0)).clip(0, 255).astype(np.uint8)
PLAIN = Planes(np.ones((1, 1), np.float32), np.zeros(1, np.float32))


def features_of(image, groups=BUILT_IN, backbone=None):
    return ImageFeatures(Extractor(PLAIN, tuple(groups), backbone), image)


@pytest.mark.parametrize(
    "group", [filters.FINE, filters.WIDE, filters.RELATIVE], ids=lambda g: g.name
)
def test_filters_do_not_change_when_the_image_is_turned_or_flipped(group):
    def of(image):
        return np.asarray(features_of(image).whole(group.name))

    image = IMAGE[:128, :128]
    np.testing.assert_allclose(of(np.rot90(image)), np.rot90(of(image), axes=(1, 2)), atol=2e-3)
    np.testing.assert_allclose(of(image[::-1]), of(image)[:, ::-1], atol=2e-3)


def test_the_fine_filters_hold_scipys_blur_and_morphology():
    image = IMAGE[:128, :128]
    fine = np.asarray(features_of(image).whole("fine"))
    blurred = image[..., 0].astype(float)
    for axis in (0, 1):
        blurred = ndimage.convolve1d(blurred, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="mirror")
    gaps = [blurred - ndimage.minimum_filter(blurred, 7, mode="mirror")]
    gaps += [ndimage.black_tophat(blurred, 17, mode="mirror")]
    for expected in (blurred, *(gap / np.sqrt(gap + 2) for gap in gaps)):
        assert np.abs(fine - expected).max((1, 2)).min() < 1e-3


@pytest.mark.parametrize("channels", [1, 2, 3, 12])
def test_code_maps_and_shades_are_in_the_order_of_their_names(channels):
    pixels = np.random.default_rng(0).integers(256, size=(96, 96, channels), dtype=np.uint8)
    planes = Planes.of([pixels])
    names, shades = (
        code_maps.map_names(len(planes.offset)),
        code_maps.shade_names(len(planes.offset)),
    )
    maps = jax.jit(code_maps.CODE_MAPS.compute)(pixels, planes)
    expected = jax.jit(code_maps.SHADES.compute)(pixels[37:-37, 37:-37], planes)
    assert len(maps) == len(set(names))
    np.testing.assert_allclose(np.take(maps, [*map(names.index, shades)], 0), expected, atol=1e-3)


def test_a_coarse_group_is_the_same_across_the_borders_of_its_pieces():
    def local_mean(pixels):
        return sum(jnp.roll(pixels, n, axis) for n in (-5, 5) for axis in (0, 1))[::4, ::4] / 4

    group = jaxtex.FeatureGroup("mean", local_mean, stride=4, reach=5)
    expected = local_mean(np.pad(IMAGE.astype("f4"), [(8, 8), (8, 8), (0, 0)], "reflect"))[
        2:-2, 2:-2, 0
    ]
    features = features_of(IMAGE, [group])
    np.testing.assert_array_equal(features.whole("mean")[0], expected)
    across_the_border = features.within({"mean": 1}, (448, 496), (128, 32))["mean"]
    np.testing.assert_array_equal(across_the_border[0], expected[111:145, 123:133])


def test_a_backbones_pieces_fade_into_each_other(monkeypatch):
    """This backbone's one feature is the mean of all that it sees."""

    def compute(self, pixels, planes):
        return {
            "dinov2 last": np.full((1, len(pixels) // 16, pixels.shape[1] // 16), pixels.mean())
        }

    monkeypatch.setattr(Backbone, "compute", compute)
    ramp = np.broadcast_to(np.arange(1408.0)[None, :, None], (64, 1408, 1))
    row = features_of(ramp, backbone=Backbone.named("dinov2")).whole("dinov2 last")[0, 0]
    assert (row[0], row[40], row[-1]) == (255.5, 703.5, 1151.5)
    assert 0 <= np.diff(row).min() < np.diff(row).max() <= 448 / 4


@pytest.mark.parametrize("channels", [1, 3, 7])
def test_planes_do_not_depend_on_the_units_of_the_pixels(channels):
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, channels)).astype(np.float32)
    shown = [Planes.of([image]).rgb(jnp.asarray(image)) for image in (pixels, 257 * pixels)]
    np.testing.assert_allclose(*shown, atol=1e-3)
    if channels <= 3:
        assert np.corrcoef(shown[0][..., 0].ravel(), pixels[..., 0].ravel())[0, 1] > 0.9999


@pytest.mark.parametrize("geometry", [{"stride": 3}, {"reach": -1}, {"reach": 1000}])
def test_a_group_with_another_stride_or_reach_is_refused(geometry):
    with pytest.raises(jaxtex.InputError, match="need a stride among"):
        jaxtex.FeatureGroup("own", jnp.sin, **geometry)
