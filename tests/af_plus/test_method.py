"""Fits share their channel and class counts where they can, since those set what is compiled."""

import dataclasses

import jax
import jax.monitoring
import numpy as np
import pytest
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

import jaxtex
from jaxtex import backend, metrics
from jaxtex.af_plus import decision, learning
from jaxtex.af_plus.method import AFPlus
from jaxtex.data.mosaics import voronoi_mosaics
from jaxtex.data.synthetic import synthetic_textures
from jaxtex.features import code_maps as maps

NAMES = ("cells", "clouds", "spots")
SAMPLES = {name: synthetic_textures(128)[name] for name in NAMES}
UNSEEN = np.stack([synthetic_textures(256, seed=1)[name] for name in NAMES])
(IMAGE, _), (TRUTH, _) = voronoi_mosaics(UNSEEN, 2, seed=1, regions=6)
TRUTH = TRUTH + 1


def scribbles(truth, step=32):
    lines = (np.indices(truth.shape) % step == step // 2).any(0)
    return np.where(lines, truth, 0)


@pytest.fixture(scope="module")
def model():
    return jaxtex.fit_textures(SAMPLES)


def test_the_default_method_segments_wide_textures_with_strong_smoothing(model):
    assert model.method == "af-plus"
    assert model.segmenter.rule.strength >= 8
    assert metrics.accuracy(model.segment(IMAGE), TRUTH) > 0.97
    assert min(model.estimated_accuracy().values()) > 0.9


def test_with_many_classes_one_window_is_learned_and_every_class_is_scored(model, monkeypatch):
    for module in ("settings", "validation"):
        monkeypatch.setattr(f"jaxtex.af_plus.{module}.MANY_CLASSES", 0)
    real, solved = learning.learn_tables, []
    monkeypatch.setattr(learning, "learn_tables", lambda *a: solved.append(1) or real(*a))
    thrifty = jaxtex.fit_textures(SAMPLES)
    assert len(solved) == 1
    assert metrics.accuracy(thrifty.segment(IMAGE), TRUTH) > 0.97
    assert thrifty.estimated_accuracy() == pytest.approx(model.estimated_accuracy(), abs=0.03)


def test_a_thin_rare_phase_survives():
    rng = np.random.default_rng(0)
    wide, narrow = (ndimage.gaussian_filter(rng.normal(size=(256, 256)), s) for s in (8, 14))
    truth = np.where(np.abs(narrow) < 0.04 * narrow.std(), 3, 1 + (wide > 0))
    image = (np.array([0, 100, 160, 40])[truth] + rng.normal(0, 8, truth.shape)).astype(np.uint8)
    model = jaxtex.fit([image], [scribbles(truth)], ignore=0)
    assert np.mean(truth == 3) < 0.05
    assert metrics.iou(model.segment(image), truth)[3] > 0.85


def test_a_few_wrong_scribbles_do_little_harm():
    marks = scribbles(TRUTH)
    marks[16, :200] = marks[16, :200] % 3 + 1
    assert metrics.accuracy(jaxtex.fit([IMAGE], [marks], 0).segment(IMAGE), TRUTH) > 0.95


def test_more_scribbles_compile_nothing():
    few = scribbles(TRUTH, 100)
    jaxtex.fit([IMAGE], [few], ignore=0).segment(IMAGE)
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    jaxtex.fit([IMAGE, IMAGE[:99]], [scribbles(TRUTH), few[:99]], ignore=0).segment(IMAGE)
    assert not [name for name in events if "backend_compile" in name]
    jax.jit(lambda x: x + 1)(1)
    assert [name for name in events if "backend_compile" in name]


def test_exposure_is_matched_but_a_crop_of_one_class_is_left_alone():
    levels = np.array([0, 60, 110, 160])
    noise = np.random.default_rng(0).normal(0, 6, TRUTH.shape)
    image = (levels[TRUTH] + noise).astype(np.uint8)
    model = jaxtex.fit([image], [TRUTH])
    washed_out = (0.6 * image + 110).astype(np.uint8)
    assert metrics.accuracy(model.segment(washed_out), TRUTH) > 0.97
    for id_ in model.ids:
        assert (model.segment((levels[id_] + noise).astype(np.uint8)) == id_).mean() > 0.99
    unmatched = dataclasses.replace(model.segmenter, prototypes=None)
    assert (
        metrics.accuracy(dataclasses.replace(model, segmenter=unmatched).segment(washed_out), TRUTH)
        < 0.8
    )


def test_confidence_matches_accuracy_and_doubt_finds_the_errors(model):
    shares = model.probabilities(IMAGE)
    right = shares.argmax(-1) + 1 == TRUTH
    assert shares.max(-1).mean() == pytest.approx(right.mean(), abs=0.02)
    doubt = jaxtex.uncertainty(shares)
    assert doubt[~right].mean() > 5 * doubt[right].mean()


def test_one_channel_of_five_can_tell_the_classes_apart():
    image = np.random.default_rng(0).normal(1000, 30, (256, 256, 5)).astype(np.float32)
    image[..., 3] = 0.001 * IMAGE
    model = jaxtex.fit([image], [scribbles(TRUTH)], ignore=0, window=5)
    assert metrics.accuracy(model.segment(image), TRUTH) > 0.9


def test_blocks_give_the_costs_of_the_whole_image(model):
    image = IMAGE[:150, :141]
    whole = jax.nn.softmax(-jax.jit(model.segmenter.costs)(image))
    # Two programs can round a measure into neighbouring bins.
    assert np.mean(np.abs(whole - model.probabilities(image)) < 0.02) > 0.999


def test_the_tables_are_those_of_a_logistic_regression(monkeypatch):
    monkeypatch.setattr(learning, "_WRONG_LABELS", 0.0)
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    codes = np.clip(rng.normal(8 + 4 * labels[:, None], 5, (600, 2)), 0, 27).astype(np.uint8)
    histograms = learning.window_histograms(codes[None])
    weights, penalty = np.full((600, 1), 1 / 600), np.full(2, 0.01)
    (tables,) = learning.learn_tables(histograms, labels, weights, penalty, 3)
    features = np.reshape(histograms, (600, -1))
    reference = LogisticRegression(C=1 / (600 * 0.01), tol=1e-8).fit(features, labels)
    shares = jax.nn.softmax(-tables[0, codes[:, 0]] - tables[1, codes[:, 1]])
    np.testing.assert_allclose(shares, reference.predict_proba(features), atol=5e-3)


@pytest.mark.parametrize(
    ("forms", "shape", "blocks"),
    [
        (backend.CPU, (3, 1300), 3),
        (backend.CPU, (1300, 16), 3),
        (backend.ACCELERATOR, (801, 1300), 15),
    ],
)
def test_blocks_of_any_shape_get_their_own_pixels_and_cells(forms, shape, blocks, monkeypatch):
    """The evidence is the pixels themselves. The edges of the Potts areas cut through blocks."""
    image = np.random.default_rng(0).random((*shape, 1), np.float32)
    segmenter = AFPlus(None, None, None, np.ones(2), None, halo=8)
    reach = segmenter.halo + maps.REACH

    def evidence(self, encoder, pixels):
        inner = pixels[None, reach:-reach, reach:-reach, 0]
        return inner, decision.Cells(*[inner[:, :: decision.CELL, :: decision.CELL]] * 2)

    monkeypatch.setattr(AFPlus, "_evidence", evidence)
    monkeypatch.setattr(
        AFPlus, "_context", lambda _, cells, shape: np.pad(cells.costs, 1)[None, 1:2]
    )
    covered = np.zeros(shape)
    with backend.forced(forms):
        tiles = list(segmenter.tiles(image, memory=1))
    for region, keep, (shares, (prior,)) in tiles:
        covered[region] += 1
        np.testing.assert_array_equal(shares[0][keep], image[region][..., 0])
        np.testing.assert_array_equal(prior[0, 1:-1, 1:-1], shares[0, ::4, ::4])
    assert (covered == 1).all()
    assert len(tiles) == blocks


def test_a_class_that_may_not_be_chosen_has_no_probability(model):
    shares = model.probabilities(IMAGE, classes=[1, 3])
    assert (shares[..., 1] == 0).all()
    np.testing.assert_array_equal(shares.argmax(-1) + 1, model.segment(IMAGE, classes=[1, 3]))


def test_16_bit_files_give_the_labels_of_their_8_bit_twins(shared):
    folder = shared / "data" / "labelled"
    narrow, wide = (jaxtex.read_image(folder / "alloy" / f"image{n}.tif") for n in ("", "-16bit"))
    model = jaxtex.fit([narrow], [jaxtex.read_labels(folder / "alloy" / "scribbles.tif")], 0)
    assert np.mean(model.segment(wide) == model.segment(narrow)) >= 0.98

    dim = jaxtex.read_image(folder / "nuclei" / "img2d.tif")
    truth = np.digitize(ndimage.gaussian_filter(dim, 1.5), [0, 35, 80])
    twins = [jaxtex.fit([i], [scribbles(truth)], 0).segment(i) for i in (dim, dim.astype(np.uint8))]
    assert metrics.accuracy(twins[0], truth) > 0.95
    assert np.mean(twins[0] == twins[1]) > 0.999


@pytest.mark.parametrize("settings", [{"window": 67}, {"window": 4}, {"smoothing": -1}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(jaxtex.InputError, match=next(iter(settings))):
        jaxtex.fit_textures(SAMPLES, **settings)


@pytest.mark.parametrize(
    ("dtype", "levels"), [("uint8", (100, 110, 120)), ("uint16", (30200, 30230, 30260))]
)
def test_samples_that_differ_only_in_brightness_are_told_apart(dtype, levels):
    noise = np.random.default_rng(0).normal(0, 3, (2, 256, 256))
    model = jaxtex.fit_textures(
        {f"{level}": [(level + noise[0]).astype(dtype)] for level in levels}
    )
    image = (np.take(levels, TRUTH - 1) + noise[1]).astype(dtype)
    assert metrics.accuracy(model.segment(image), TRUTH) > 0.97


def test_uneven_light_on_one_material_is_not_taken_for_another_exposure():
    noise = np.random.default_rng(0).normal(0, 6, TRUTH.shape)
    model = jaxtex.fit(
        [(np.take([20, 60, 170], TRUTH - 1) + noise).clip(0).astype(np.uint8)], [TRUTH]
    )
    uneven = (np.linspace(150, 215, 256) + noise).astype(np.uint8)
    assert (model.segment(uneven) == 3).mean() > 0.99


def test_a_stroke_among_many_on_a_large_image_counts():
    image = np.random.default_rng(0).normal(60, 5, (1536, 1536))
    image[:, 1000:] += 60
    image[:, 1400:] += 60
    marks = scribbles(np.digitize(np.indices(image.shape)[1], [0, 1000, 1400]), 256)
    image[1290:1500, 1040:1260] -= 95  # A variant of class 2, darker than class 1.
    model = jaxtex.fit([image.astype(np.uint8)], [marks], ignore=0, window=5, smoothing=8)
    assert (model.segment(image[1300:1490, 1050:1250].astype(np.uint8)) == 2).mean() > 0.9


def test_it_traces_with_64_bit_types_enabled(model):
    with jax.enable_x64():
        assert jax.eval_shape(model.segmenter.costs, IMAGE).shape == (256, 256, 3)
        histograms, ones = np.ones((8, 10, 2), np.float32), np.ones((8, 2), np.float32)
        solve = learning.learn_tables.eval_shape
        assert solve(histograms, np.arange(8), ones, ones[0], 3).shape == (2, 2, 28, 3)
