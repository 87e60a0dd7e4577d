"""Novelty, estimated accuracy, pixel size and a user's own features, through a stand-in method."""

import dataclasses
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxtex
from jaxtex.core.segmenter import Estimate
from jaxtex.model import files
from jaxtex.model.registry import checked_settings
from tests.stand_in import BRIGHTEST, StandIn

pytestmark = pytest.mark.usefixtures("stand_in")

IMAGE = np.random.default_rng(0).integers(0, 256, (100, 150), np.uint8)
MASK = 1 + (IMAGE > 127)
SQUARES = jaxtex.FeatureGroup("squares", lambda pixels: pixels**2)


def fit(**options):
    return jaxtex.fit(IMAGE, MASK, method="stand-in", names={1: "dark", 2: "light"}, **options)


def changed(**fields):
    model = fit()
    return dataclasses.replace(model, segmenter=dataclasses.replace(model.segmenter, **fields))


def test_novelty_takes_tiles_axes_and_a_sink():
    novelty = fit().novelty(IMAGE)
    assert novelty.dtype == np.float32
    assert_allclose(novelty, IMAGE / BRIGHTEST, rtol=1e-6)
    out = np.zeros(IMAGE.shape)
    assert fit().novelty(IMAGE.T, memory=1, axes="XY", out=out) is out
    assert_array_equal(out, novelty)


@pytest.mark.parametrize("call", ["segment", "probabilities", "label_tiles", "probability_tiles"])
def test_novelty_comes_from_the_same_pass_and_changes_no_result(call):
    model, novelty = fit(), np.full(IMAGE.shape, np.nan, np.float32)
    with mock.patch.object(StandIn, "tiles", autospec=True, side_effect=StandIn.tiles) as tiles:
        both = list(getattr(model, call)(IMAGE, memory=1, novelty=novelty))
        alone = list(getattr(model, call)(IMAGE, memory=1))
    assert [asked.args[2].novelty for asked in tiles.call_args_list] == [True, False]
    np.testing.assert_equal(both, alone)
    assert_allclose(novelty, IMAGE / BRIGHTEST, rtol=1e-6)


def test_a_sink_that_cannot_take_novelty_is_refused_at_once():
    with pytest.raises(jaxtex.InputError, match="`novelty` is uint8"):
        fit().label_tiles(IMAGE, novelty=np.empty_like(IMAGE))
    with pytest.raises(jaxtex.InputError, match="`novelty` has the shape"):
        fit().segment(IMAGE, novelty=np.empty((3, 3)))
    with pytest.raises(jaxtex.InputError, match="`out` is uint8"):
        fit().novelty(IMAGE, out=np.empty_like(IMAGE))


def test_a_model_that_cannot_tell_novelty_says_so():
    lbp = jaxtex.load(Path(__file__).parents[1] / "fixtures/format-1/lbp.npz")
    image = np.dstack([IMAGE] * 3)
    for model in (lbp, changed(novelty_known=False)):
        assert not model.novelty_known
        with pytest.raises(jaxtex.InputError, match="cannot tell novelty"):
            model.novelty(image)
        with pytest.raises(jaxtex.InputError, match="cannot tell novelty"):
            model.label_tiles(image, novelty=np.empty(IMAGE.shape))


def test_the_estimate_says_its_basis_and_leaves_out_classes_with_too_few_pixels():
    model = fit()
    assert model.estimated_accuracy() == {1: 0.875}
    assert model.summary()["estimated accuracy"] == "dark: 87.5%, light: -"
    assert model.summary()["accuracy measured on"] == "4 held-out images"
    for text in ("dark (estimated accuracy 87.5%)", "light (estimated accuracy -)", "4 held-out"):
        assert text in model._repr_html_()
    assert changed(estimate=Estimate((0.0, None), "")).estimated_accuracy() == {1: 0}
    assert changed(estimate=Estimate((None, None), "")).estimated_accuracy() is None
    without = changed(estimate=None)
    assert without.estimated_accuracy() is None
    assert "accuracy" not in repr(without) + without._repr_html_()


def test_the_pixel_size_is_saved_only_if_it_is_known(tmp_path):
    fit().save(tmp_path / "m")
    assert "pixel_size" not in files.read(tmp_path / "m")[0]
    assert jaxtex.load(tmp_path / "m").pixel_size is None
    fit(pixel_size=np.float32(0.25)).save(tmp_path / "m")
    assert jaxtex.load(tmp_path / "m").pixel_size == 0.25
    model = jaxtex.fit_textures({"a": IMAGE, "b": IMAGE // 2}, "stand-in", pixel_size=2)
    assert model.summary()["pixel size"] == "2 um"


@pytest.mark.parametrize("size", [0, -1, np.nan, np.inf, "1 um"])
def test_a_wrong_pixel_size_is_refused(as_users_run, size):
    with pytest.raises(jaxtex.InputError, match="`pixel_size` is a number of micrometres"):
        fit(pixel_size=size)


def test_load_takes_the_users_own_features(tmp_path, as_users_run):
    fit(features=SQUARES).save(tmp_path / "m")
    for features in ([SQUARES], {"squares": SQUARES}, SQUARES):
        assert jaxtex.load(tmp_path / "m", features=features).segmenter.groups == (SQUARES,)
    with pytest.raises(jaxtex.InputError, match=r"load\(path, features="):
        jaxtex.load(tmp_path / "m")
    with pytest.raises(jaxtex.InputError, match="FeatureGroup"):
        jaxtex.load(tmp_path / "m", features={"squares": SQUARES.function})


@pytest.mark.parametrize(
    ("key", "given", "kept"),
    [
        ("backbone", "convnext", "convnext"),
        ("backbone", Path("mine"), Path("mine")),
        ("backbone", None, None),
        ("experts", None, None),
        ("experts", "filters", ("filters",)),
        ("experts", ["filters", "codes"], ("filters", "codes")),
        ("features", "squares", ("squares",)),
        ("features", [SQUARES, "cubes"], (SQUARES, "cubes")),
    ],
)
def test_settings_take_paths_lists_and_single_names(key, given, kept):
    assert getattr(checked_settings("stand-in", {key: given}), key) == kept


@pytest.mark.parametrize("settings", [{"backbone": 3}, {"experts": [1]}, {"features": None}])
def test_settings_of_a_wrong_type_are_refused(settings):
    with pytest.raises(jaxtex.InputError, match="takes a name or a"):
        checked_settings("stand-in", settings)
