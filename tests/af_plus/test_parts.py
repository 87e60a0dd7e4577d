"""The experts, their weights, the folds and the blocks, each against something independent."""

import jax
import numpy as np
import pytest
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

from jaxtex import backend
from jaxtex.af_plus import decision, table_training
from jaxtex.af_plus.areas import Area
from jaxtex.af_plus.panel import Panel
from jaxtex.af_plus.perceptron_training import Standardiser, as_expert
from jaxtex.af_plus.scenes import cut_scenes
from jaxtex.af_plus.weighing import weigh
from jaxtex.core import tiling
from jaxtex.core.patches import reflected
from jaxtex.core.segmenter import Examples
from jaxtex.features.extraction import Extractor, ImageFeatures
from jaxtex.features.planes import Planes


def test_the_tables_are_those_of_a_logistic_regression(monkeypatch):
    monkeypatch.setattr(table_training, "_WRONG_LABELS", 0.0)
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    codes = np.clip(rng.normal(8 + 4 * labels[:, None], 5, (600, 2)), 0, 27).astype(np.uint8)
    histograms = table_training.window_histograms(codes[:, None])
    weights, penalty = np.full((600, 1), 1 / 600), np.full(2, 0.01)
    (tables,) = table_training.learn_tables(histograms, labels, weights, penalty, 3)
    np.testing.assert_allclose(
        table_training.logits(tables[None], histograms)[0],
        -tables[0, codes[:, 0]] - tables[1, codes[:, 1]],
        atol=1e-4,
    )
    features = np.reshape(histograms, (600, -1))
    reference = LogisticRegression(C=1 / (600 * 0.01), tol=1e-8).fit(features, labels)
    shares = jax.nn.softmax(-tables[0, codes[:, 0]] - tables[1, codes[:, 1]])
    np.testing.assert_allclose(shares, reference.predict_proba(features), atol=5e-3)


def test_a_perceptron_gives_the_logits_of_its_layers_on_interpolated_features():
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    grids, strides = {"a": normal(2, 16, 24), "b": normal(3, 6, 8)}, {"a": 1, "b": 4}
    scales = {name: Standardiser(normal(len(g)), normal(len(g))) for name, g in grids.items()}
    layers = [(normal(n, m), normal(m)) for n, m in [(5, 7), (7, 7), (7, 3)]]
    enlarged = ndimage.zoom(grids["b"], (1, 4, 4), order=1, grid_mode=True, mode="nearest")
    pixels = {"a": grids["a"], "b": enlarged[:, 4:-4, 4:-4]}
    values = np.concatenate([(pixels[n].T - mean) * gain for n, (mean, gain) in scales.items()], -1)
    for number, (matrix, bias) in enumerate(layers):
        values = (values.clip(0) if number else values) @ matrix + bias
    logits = as_expert(layers, scales, strides).logits(grids)
    np.testing.assert_allclose(logits, values.T, atol=1e-4)


def test_weights_calibrate_the_experts_and_drop_the_one_that_knows_nothing():
    """Unit normal noise on a one-hot signal of size 1.5 has the logits 1.5 times its values."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=20_000)
    first, second, noise = rng.standard_normal((3, len(labels), 3), np.float32)
    signal = 1.5 * np.eye(3, dtype=np.float32)[labels]
    weights = weigh({"a": first + signal, "b": second + signal, "noise": 4 * noise}, labels)
    assert weights == pytest.approx({"a": 1.5, "b": 1.5}, rel=0.2)


def test_no_expert_is_dropped_on_held_out_labels_that_all_of_them_miss():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_000)
    first, second = 0.2 * rng.standard_normal((2, len(labels), 2), np.float32)
    lucky = first + 0.05 * np.eye(2, dtype=np.float32)[labels]
    assert set(weigh({"lucky": lucky, "other": second}, labels)) == {"lucky", "other"}


def scenes_of(*masks):
    images = [np.zeros((*mask.shape, 1), np.uint8) for mask in masks]
    examples = Examples(images, masks, int(max(mask.max() for mask in masks)) + 1)
    return cut_scenes(examples, np.random.default_rng(0))


def strokes(label):
    mask = np.full((64, 64), -1, np.int16)
    mask[4:64:8, 10:50] = label
    return mask


def test_a_fold_is_whole_images_but_a_class_of_one_image_is_split_by_whole_strokes():
    scenes = scenes_of(strokes(0), np.maximum(strokes(0), np.roll(strokes(1), 3, 0)))
    assert [set(scene.folds[scene.labels == 0]) for scene in scenes] == [{0}, {1}]
    rare = scenes[1].folds[7::8, 10:50]
    assert (rare == rare[:, :1]).all()
    assert set(rare[:, 0]) == {0, 1, 2, 3}
    assert all(((scene.folds < 0) == (scene.labels < 0)).all() for scene in scenes)


def test_scenes_of_a_large_image_hold_each_label_once():
    mask = np.random.default_rng(0).integers(-1, 2, (600, 1100)).astype(np.int16)
    scenes = scenes_of(mask)
    assert {scene.labels.shape for scene in scenes} == {(512, 512)}
    for label in (0, 1):
        assert sum(np.sum(scene.labels == label) for scene in scenes) == np.sum(mask == label)


@pytest.mark.parametrize(
    ("forms", "shape", "count"),
    [
        (backend.CPU, (3, 1300), 3),
        (backend.CPU, (1300, 16), 3),
        (backend.ACCELERATOR, (801, 1300), 15),
    ],
)
def test_blocks_of_any_shape_get_their_own_pixels_and_cells(forms, shape, count, monkeypatch):
    """The evidence is the pixels themselves. The edges of the Potts areas cut through blocks."""
    image = np.random.default_rng(0).random((*shape, 1), np.float32)

    def evidence(self, features, origin, block, allowed):
        inner = jax.numpy.asarray(reflected(image, origin, block, 0)[None, :, :, 0])
        return inner, decision.Cells(*[inner[:, :: decision.CELL, :: decision.CELL]] * 2)

    monkeypatch.setattr(Panel, "evidence", evidence)
    monkeypatch.setattr(
        decision, "context", lambda cells, *_, **__: np.pad(cells.costs, 1)[None, 1:2]
    )
    covered, blocks = np.zeros(shape), []
    with backend.forced(forms):
        features = ImageFeatures(Extractor(Planes.of([image]), (), None), image)
        panel = object.__new__(Panel)
        for region, _, read in tiling.overlapping(shape, 768, 128, 128):
            blocks += Area(panel, features, region, read).blocks(0)
    for _, region, keep, shares, (prior,) in blocks:
        covered[region] += 1
        np.testing.assert_array_equal(shares[0][keep], image[region][..., 0])
        np.testing.assert_array_equal(prior[0, 1:-1, 1:-1], shares[0, ::4, ::4])
    assert (covered == 1).all()
    assert len(blocks) == count
