"""af-plus without a backbone, as users call it."""

import dataclasses

import jax
import jax.monitoring
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import jaxtex
from jaxtex import metrics
from jaxtex.af_plus import method, validation
from tests.af_plus.made import (
    IMAGE,
    OTHER,
    OTHER_TRUTH,
    SAMPLES,
    TRUTH,
    fit,
    fit_textures,
    scribbles,
)


@pytest.fixture(scope="module")
def model():
    return fit_textures(SAMPLES)


def test_the_default_method_segments_wide_textures_with_strong_smoothing(model):
    assert model.method == "af-plus"
    assert model.segmenter.smoothing >= 8
    assert metrics.accuracy(model.segment(IMAGE), TRUTH) > 0.97
    assert min(model.estimated_accuracy().values()) > 0.9
    assert "held-out parts of the samples" in repr(model)
    for name, weight in model.segmenter.panel.weights.items():
        assert f"{name} {weight:.2f}" in model.summary()["experts"]


def test_a_thin_rare_phase_survives():
    rng = np.random.default_rng(0)
    wide, narrow = (ndimage.gaussian_filter(rng.normal(size=(256, 256)), s) for s in (8, 14))
    truth = np.where(np.abs(narrow) < 0.04 * narrow.std(), 3, 1 + (wide > 0))
    image = (np.array([0, 100, 160, 40])[truth] + rng.normal(0, 8, truth.shape)).astype(np.uint8)
    model = fit([image], [scribbles(truth)], ignore=0)
    assert np.mean(truth == 3) < 0.05
    assert metrics.iou(model.segment(image), truth)[3] > 0.85


def test_a_few_wrong_scribbles_do_little_harm():
    marks = scribbles(TRUTH)
    marks[16, :200] = marks[16, :200] % 3 + 1
    assert metrics.accuracy(fit([IMAGE], [marks], 0).segment(IMAGE), TRUTH) > 0.95


def test_more_scribbles_compile_nothing():
    few = scribbles(TRUTH, 100)
    fit([IMAGE], [few], ignore=0).segment(IMAGE)
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    fit([IMAGE, IMAGE[:99]], [scribbles(TRUTH), few[:99]], ignore=0).segment(IMAGE)
    assert not [name for name in events if "backend_compile" in name]
    jax.jit(lambda x: x + 1)(1)
    assert [name for name in events if "backend_compile" in name]


def test_confidence_matches_accuracy_and_doubt_finds_the_errors(model):
    shares = model.probabilities(IMAGE)
    right = shares.argmax(-1) + 1 == TRUTH
    assert shares.max(-1).mean() == pytest.approx(right.mean(), abs=0.02)
    doubt = jaxtex.uncertainty(shares)
    assert doubt[~right].mean() > 5 * doubt[right].mean()


def test_one_channel_of_five_can_tell_the_classes_apart():
    image = np.random.default_rng(0).normal(1000, 30, (256, 256, 5)).astype(np.float32)
    image[..., 3] = 0.001 * IMAGE
    model = fit([image], [scribbles(TRUTH)], ignore=0, window=5)
    assert metrics.accuracy(model.segment(image), TRUTH) > 0.9


def test_blocks_give_the_costs_of_the_whole_image(model):
    image = IMAGE[:150, :141]
    whole = jax.nn.softmax(-jax.jit(model.segmenter.costs)(image))
    # Two programs can round a measure into neighbouring bins.
    assert np.mean(np.abs(whole - model.probabilities(image)) < 0.02) > 0.999


def test_a_class_that_may_not_be_chosen_has_no_probability(model):
    shares = model.probabilities(IMAGE, classes=[1, 3])
    assert (shares[..., 1] == 0).all()
    np.testing.assert_array_equal(shares.argmax(-1) + 1, model.segment(IMAGE, classes=[1, 3]))


def test_16_bit_files_give_the_labels_of_their_8_bit_twins(shared):
    folder = shared / "data" / "labelled"
    narrow, wide = (jaxtex.read_image(folder / "alloy" / f"image{n}.tif") for n in ("", "-16bit"))
    model = fit([narrow], [jaxtex.read_labels(folder / "alloy" / "scribbles.tif")], 0)
    assert np.mean(model.segment(wide) == model.segment(narrow)) >= 0.98

    dim = jaxtex.read_image(folder / "nuclei" / "img2d.tif")
    truth = np.digitize(ndimage.gaussian_filter(dim, 1.5), [0, 35, 80])
    twins = [fit([i], [scribbles(truth)], 0).segment(i) for i in (dim, dim.astype(np.uint8))]
    assert metrics.accuracy(twins[0], truth) > 0.95
    assert np.mean(twins[0] == twins[1]) > 0.999


def test_uneven_light_on_one_material_is_not_taken_for_another_exposure():
    noise = np.random.default_rng(0).normal(0, 6, TRUTH.shape)
    model = fit([(np.take([20, 60, 170], TRUTH - 1) + noise).clip(0).astype(np.uint8)], [TRUTH])
    uneven = (np.linspace(150, 215, 256) + noise).astype(np.uint8)
    assert (model.segment(uneven) == 3).mean() > 0.99


def test_a_stroke_among_many_on_a_large_image_counts():
    image = np.random.default_rng(0).normal(60, 5, (1536, 1536))
    image[:, 1000:] += 60
    image[:, 1400:] += 60
    marks = scribbles(np.digitize(np.indices(image.shape)[1], [0, 1000, 1400]), 256)
    image[1290:1500, 1040:1260] -= 95  # A variant of class 2, darker than class 1.
    model = fit([image.astype(np.uint8)], [marks], ignore=0, window=5, smoothing=8)
    in_its_surroundings = model.segment(image[1024:, 896:1408].astype(np.uint8))
    assert (in_its_surroundings[276:466, 154:354] == 2).mean() > 0.9


@pytest.mark.parametrize(
    "settings", [{"window": 67}, {"window": 4}, {"smoothing": -1}, {"experts": ["nobody"]}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(jaxtex.InputError, match=next(iter(settings))):
        fit_textures(SAMPLES, **settings)


@pytest.mark.parametrize(
    ("dtype", "levels"), [("uint8", (100, 110, 120)), ("uint16", (30200, 30230, 30260))]
)
def test_samples_that_differ_only_in_brightness_are_told_apart(dtype, levels):
    noise = np.random.default_rng(0).normal(0, 3, (2, 256, 256))
    model = fit_textures({f"{level}": [(level + noise[0]).astype(dtype)] for level in levels})
    image = (np.take(levels, TRUTH - 1) + noise[1]).astype(dtype)
    assert metrics.accuracy(model.segment(image), TRUTH) > 0.97


def phases(shares, seed):
    """Smooth regions at the greys 60, 120 and 180, which take these shares of the image."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(256, 256)), 14)
    truth = 1 + np.digitize(field, np.quantile(field, np.cumsum(shares)[:2].clip(max=1)), True)
    return (60 * truth + rng.normal(0, 6, truth.shape)).astype(np.uint8), truth


@pytest.mark.parametrize("shares", [(0.3, 0.7, 0), (0.05, 0.9, 0.05)])
def test_phases_keep_their_labels_when_their_shares_change(shares):
    model = fit(*phases((1 / 3,) * 3, seed=0))
    image, truth = phases(shares, seed=1)
    assert metrics.accuracy(model.segment(image), truth) > 0.99


def test_cropping_off_the_bottom_changes_no_label_beyond_the_filters_reach(shared):
    folder = shared / "data" / "labelled" / "coating"
    (image, mask, test), rows = (
        (
            read(next((folder / part).glob("*.tif")))
            for read, part in [
                (jaxtex.read_image, "train"),
                (jaxtex.read_labels, "train_annot"),
                (jaxtex.read_image, "test"),
            ]
        ),
        700,
    )
    model = fit([image], [mask])
    whole, cropped = model.segment(test)[:rows], model.segment(test[:rows])
    assert len(np.unique(whole)) > 1
    # Within their reach of the cut, the filters see a mirror image in place of the rows below it.
    np.testing.assert_array_equal(whole[: rows - 200], cropped[: rows - 200])


def test_matching_exposure_standardises_each_image_and_says_so():
    model = fit([IMAGE], [TRUTH], match_exposure=True)
    washed_out = (0.4 * OTHER + 140).astype(np.uint8)
    assert "standardised" in model.summary()["exposure"]
    assert np.mean(model.segment(washed_out) == model.segment(OTHER)) > 0.99
    assert metrics.accuracy(model.segment(washed_out), OTHER_TRUTH) > 0.95


def test_a_foreign_texture_is_novel_and_the_known_ones_are_not(model):
    image = IMAGE.copy()
    image[64:192, 64:192] = jaxtex.synthetic_textures(128)["weave"]
    assert np.mean(model.novelty(image)[64:192, 64:192] > 1) > 0.8
    assert np.mean(model.novelty(IMAGE) > 1) < 0.03


def test_a_few_labelled_pixels_give_a_model_but_no_estimate():
    marks = np.zeros_like(TRUTH)
    for id_ in (1, 2, 3):
        deepest = ndimage.distance_transform_edt(np.pad(id_ == TRUTH, 1))[1:-1, 1:-1].argmax()
        marks.flat[deepest : deepest + 4] = id_
    model = fit([IMAGE], [marks], ignore=0)
    assert model.estimated_accuracy() is None
    assert metrics.accuracy(model.segment(IMAGE), marks, ignore=0) == 1


def test_the_reserved_pixels_choose_nothing_and_give_the_estimate(monkeypatch):
    """Validation is shown wrong labels at those pixels, which must change only the estimate."""
    real = validation.validate

    def misled(scenes, *others):
        reserved = validation.is_reserved(*np.indices(TRUTH.shape))
        changed = [np.where(reserved, (s.labels + 1) % 3, s.labels) for s in scenes]
        return real(
            [dataclasses.replace(s, labels=c) for s, c in zip(scenes, changed, strict=True)],
            *others,
        )

    honest = fit([IMAGE, OTHER], [TRUTH, OTHER_TRUTH])
    monkeypatch.setattr(validation, "validate", misled)
    fooled = fit([IMAGE, OTHER], [TRUTH, OTHER_TRUTH])
    assert "2 held-out images" in repr(honest)
    assert min(honest.estimated_accuracy().values()) > 0.9
    assert max(fooled.estimated_accuracy().values()) < 0.1
    np.testing.assert_array_equal(fooled.probabilities(IMAGE), honest.probabilities(IMAGE))


def test_a_users_own_features_get_an_expert_and_experts_that_add_nothing_are_dropped(tmp_path):
    """The class is a pixel's value modulo 3, which no filter and no code map can see."""
    image = (3 * np.random.default_rng(0).integers(80, size=TRUTH.shape) + TRUTH - 1).astype("u1")

    def remainder(pixels):
        return jax.nn.one_hot(pixels[::2, ::2, 0].astype(int) % 3, 3)

    own = jaxtex.FeatureGroup("remainder", remainder, stride=2)
    model = fit([image], [scribbles(TRUTH)], ignore=0, features=[own])
    weights = model.segmenter.panel.weights
    assert max(weights, key=weights.get) == "remainder"
    assert metrics.accuracy(model.segment(image), TRUTH) > 0.97
    assert "code maps" not in weights
    assert "code maps" not in model.segmenter.panel.needs

    model.save(tmp_path / "model.npz")
    with pytest.raises(jaxtex.InputError, match="no installed package has 'remainder'"):
        jaxtex.load(tmp_path / "model.npz")
    with pytest.raises(jaxtex.InputError, match="with the stride 2"):
        jaxtex.load(tmp_path / "model.npz", features=[dataclasses.replace(own, stride=1)])
    loaded = jaxtex.load(tmp_path / "model.npz", features=[own])
    np.testing.assert_array_equal(loaded.segment(image), model.segment(image))


@pytest.mark.parametrize(
    ("group", "message"),
    [
        (jaxtex.FeatureGroup("fine", jnp.sin), "already features or experts named 'fine'"),
        (jaxtex.FeatureGroup("half", lambda pixels: pixels[::2]), "a stride of 1 means"),
        (jaxtex.FeatureGroup("root", lambda pixels: jnp.sqrt(pixels - 99)), "NaN"),
    ],
)
def test_bad_features_are_refused(group, message):
    with pytest.raises(jaxtex.InputError, match=message):
        fit([IMAGE], [TRUTH], features=[group])


def test_the_borders_of_the_potts_areas_leave_no_seam(model, monkeypatch):
    image = np.tile(IMAGE, (1, 5))[:128]
    in_one_area = model.segment(image)
    monkeypatch.setattr(method, "_AREA_SIDES", (768, 768))
    assert np.sum(model.segment(image) != in_one_area) <= 16  # A seam has 128 pixels.


def test_it_traces_with_64_bit_types_enabled(model):
    with jax.enable_x64():
        assert jax.eval_shape(model.segmenter.costs, IMAGE).shape == (256, 256, 3)
