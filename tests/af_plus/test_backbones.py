"""af-plus with each pretrained backbone."""

import re

import jax
import numpy as np
import pytest

import jaxtex
from jaxtex import backend, metrics
from jaxtex.features.backbones import Backbone
from tests.af_plus.made import IMAGE, OTHER, OTHER_TRUTH, TRUTH, scribbles


@pytest.fixture(scope="module", params=["dinov2", "convnext"])
def model(request, weights):
    settings = {} if request.param == "dinov2" else {"backbone": request.param}
    fitted = jaxtex.fit([IMAGE], [scribbles(TRUTH)], ignore=0, **settings)
    assert fitted.summary()["backbone"].startswith(request.param)
    return fitted


def test_an_unseen_mosaic_is_right_and_a_saved_model_agrees(model, tmp_path):
    assert metrics.accuracy(model.segment(OTHER), OTHER_TRUTH) > 0.96
    model.save(tmp_path / "model.npz")
    loaded = jaxtex.load(tmp_path / "model.npz")
    assert repr(loaded) == repr(model)
    np.testing.assert_array_equal(loaded.probabilities(OTHER), model.probabilities(OTHER))
    np.testing.assert_array_equal(loaded.novelty(OTHER), model.novelty(OTHER))


def test_a_foreign_texture_is_novel(model):
    image = IMAGE.copy()
    image[64:192, 64:192] = jaxtex.synthetic_textures(128)["weave"]
    assert np.mean(model.novelty(image)[64:192, 64:192] > 1) > 0.8
    assert np.mean(model.novelty(IMAGE) > 1) < 0.03


def test_the_backbone_runs_once_for_labels_and_novelty_together(model, monkeypatch):
    real, calls = Backbone.compute, []
    monkeypatch.setattr(Backbone, "compute", lambda *a: calls.append(1) or real(*a))
    model.segment(OTHER, novelty=np.empty(OTHER.shape, np.float32))
    assert len(calls) == 1


def test_inference_is_the_same_under_jit_and_vmap(model):
    images = np.stack([IMAGE, OTHER])
    indices = jax.jit(jax.vmap(model.segmenter.labels))(images)
    assert np.mean(indices + 1 == np.stack([model.segment(image) for image in images])) > 0.999


def test_inference_lowers_for_accelerators_in_full_precision(model):
    with backend.forced(backend.ACCELERATOR):
        traced = jax.jit(model.segmenter.costs).trace(IMAGE)
    text = traced.lower(lowering_platforms=("cuda", "tpu")).as_text()
    products = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
    assert products
    assert [line for line in products if line.count("HIGHEST") != 2] == []
