import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxtex
from jaxtex.core.segmenter import Request
from jaxtex.core.sources import ImageView
from jaxtex.mdlstm.method import LSTMSegmenter
from jaxtex.mdlstm.sweep import sweep_tile

RNG = np.random.default_rng(0)
SMALL = {"method": "mdlstm", "hidden": 3, "batch": 2, "learning_rate": 0.05}


def noise(level, *shape):
    return RNG.normal(level, 15, shape).astype(np.uint8)


@pytest.fixture(scope="module")
def model():
    samples = {"dark": noise(80, 20, 30), "light": noise(170, 150, 12)}
    return jaxtex.fit_textures(samples, steps=30, **SMALL)


def test_samples_smaller_than_a_mosaic_train(model):
    labels = model.segment(np.hstack([noise(80, 40, 25), noise(170, 40, 25)]))
    assert np.mean(labels == np.repeat([[1, 2]], 25, 1)) > 0.95
    assert (model.segment(noise(80, 1, 13), classes=[2]) == 2).all()


def test_scribbles_train_and_keep_their_ids():
    image, truth = np.hstack([noise(80, 16, 10), noise(170, 16, 10)]), np.repeat([[85, 170]], 10, 1)
    scribbles = truth * (RNG.random(image.shape) < 0.2)
    fitted = jaxtex.fit(image, scribbles, ignore=0, steps=40, cell="graves", **SMALL)
    assert np.mean(fitted.segment(image) == truth) > 0.9


@pytest.mark.parametrize("shape", [(150, 131), (1, 200), (128, 3)])
def test_tiles_give_the_logits_of_the_whole_image(model, shape):
    image = noise(125, *shape, 1)
    expected = jax.jit(lambda segmenter: segmenter.costs(image))(model.segmenter)
    costs, count = np.full(expected.shape, np.nan), 0
    request = Request(probabilities=True, memory=1)
    for tile in model.segmenter.tiles(ImageView.of(image), request):
        costs[tile.region] = model.segmenter.tile_costs(tile.inputs, request)[tile.keep]
        count += 1
    assert count == np.prod(-(-np.array(shape) // 64))
    np.testing.assert_allclose(costs, expected, atol=1e-4)


def test_a_tile_of_many_strips_equals_tiles_of_one(model):
    image = noise(125, 300, 70)
    np.testing.assert_allclose(
        model.probabilities(image), model.probabilities(image, memory=1), atol=1e-5
    )


def test_images_of_nearby_sizes_share_a_program(model):
    model.segment(noise(80, 64, 64))
    programs = sweep_tile._cache_size()
    for shape in (9, 9), (31, 60), (64, 1):
        assert model.segment(noise(80, *shape)).shape == shape
    assert sweep_tile._cache_size() == programs


def test_a_saved_model_segments_alike_without_orbax(model, tmp_path):
    image = noise(125, 20, 30)
    model.save(tmp_path / "model.npz")
    np.save(tmp_path / "image.npy", image)
    script = """
import sys, numpy, jaxtex
numpy.save("shares.npy", jaxtex.load("model.npz").probabilities(numpy.load("image.npy")))
assert "orbax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "shares.npy"), model.probabilities(image))
    assert jaxtex.load(tmp_path / "model.npz").summary() == model.summary()


def test_the_first_file_format_keeps_its_meaning(shared):
    """The names are spelt out: files that users have saved hold these."""
    case = np.load(shared / "reference/rnnlib-small.npz")
    names = "w_input", "w_row", "w_col", "bias", "peephole", "w_output", "bias_output"
    arrays = {f"layer_0/{name}": case[name].astype("f4") for name in names}
    arrays |= {"mean": np.full(3, 5, "f4"), "deviation": np.full(3, 2, "f4")}
    segmenter = LSTMSegmenter.restore({"cell": "graves", "steps": 1}, arrays)
    probabilities = jax.nn.softmax(-segmenter.costs(5 + 2 * case["image"]))
    np.testing.assert_allclose(probabilities, case["probabilities"], atol=1e-5)


@pytest.mark.parametrize("setting", [{"cell": "gru"}, {"steps": 0}, {"hidden": 10**6}])
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(jaxtex.InputError, match=next(iter(setting))):
        jaxtex.fit_textures({"a": noise(80, 9, 9), "b": noise(170, 9, 9)}, "mdlstm", **setting)
