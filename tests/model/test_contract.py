"""What every method must do, through the model interface."""

import functools
import json
import zipfile

import jax
import numpy as np
import pytest

import jaxtex
from jaxtex.data.mosaics import quadrant_mosaics
from jaxtex.data.synthetic import synthetic_textures

TEXTURES = dict(list(synthetic_textures(64).items())[1:5])
UNSEEN = synthetic_textures(64, seed=1)
(IMAGE,), (TRUTH,) = quadrant_mosaics(np.stack([UNSEEN[name] for name in TEXTURES]), 1)
TINTS = np.array([[1, 0.8, 0.8], [0.8, 1, 0.8], [0.8, 0.8, 1], [1, 1, 0.7]])
QUICK = {
    "af-plus": {"backbone": None},
    "lbp": {"window": 15},
    "af": {"window": 15, "operators": [jaxtex.Operator(), jaxtex.Operator(lowpass=0.2)]},
    "mdlstm": {"steps": 40, "hidden": 8, "batch": 2, "learning_rate": 0.05},
}

# The least share of right pixels, in grey and in RGB. A constant label gets 0.25.
FLOORS = {
    "af-plus": (0.98, 0.98),
    "af": (0.9, 0.9),
    "lbp": (0.9, 0.9),
    "mdlstm": (0.85, 0.95),
    "haralick-gray": (0.9, 0.9),
    "haralick-color": (0.9, 0.87),
}

# How many labels tiling may change. One seam of the test's image has 128 pixels. mdlstm adds in
# another order. The other methods are exact.
TILING_TOLERANCE = {"mdlstm": 2}


def tinted(image, indices):
    """An RGB image, in which each class also has a slight colour of its own."""
    return (image[..., None] * TINTS[indices]).astype(np.uint8)


@functools.cache
def trained(method):
    return jaxtex.fit_textures(TEXTURES, method, **QUICK.get(method, {}))


@pytest.fixture(params=jaxtex.METHODS)
def model(request):
    return trained(request.param)


def test_an_unseen_grey_mosaic_is_mostly_right(model):
    assert jaxtex.accuracy(model.segment(IMAGE), TRUTH + 1) > FLOORS[model.method][0]


@pytest.mark.parametrize("method", jaxtex.METHODS)
def test_an_unseen_rgb_mosaic_is_mostly_right(method):
    samples = {name: tinted(TEXTURES[name], index) for index, name in enumerate(TEXTURES)}
    model = jaxtex.fit_textures(samples, method, **QUICK.get(method, {}))
    assert model.intensities.channels == 3
    assert jaxtex.accuracy(model.segment(tinted(IMAGE, TRUTH)), TRUTH + 1) > FLOORS[method][1]


def test_the_argmax_of_the_probabilities_is_the_segmentation(model):
    shares = model.probabilities(IMAGE)
    assert shares.shape == (128, 128, 4)
    np.testing.assert_allclose(shares.sum(-1), 1, atol=1e-5)
    np.testing.assert_array_equal(np.take(model.ids, shares.argmax(-1)), model.segment(IMAGE))


def test_classes_limit_the_choice(model):
    labels = model.segment(IMAGE, classes=[1, "spots"])
    assert set(np.unique(labels)) == {1, 4}
    assert np.mean((labels == TRUTH + 1)[np.isin(TRUTH + 1, [1, 4])]) > FLOORS[model.method][0]


def test_the_pure_function_works_under_jit_and_vmap(model):
    images = np.stack([IMAGE, IMAGE[::-1]])
    indices = jax.jit(jax.vmap(model.segmenter.labels))(images)
    assert np.mean(indices + 1 == np.stack([model.segment(image) for image in images])) > 0.999


def test_tiles_give_the_labels_of_the_whole_image(model):
    image = np.tile(IMAGE, (1, 9))[:, :1100]
    tiles = list(model.label_tiles(image, memory=2**20))
    labels, covered = np.zeros_like(image), np.zeros(image.shape, int)
    for region, ids in tiles:
        labels[region] = ids
        covered[region] += 1
    assert len(tiles) > 1
    assert (covered == 1).all()
    assert np.sum(labels != model.segment(image)) <= TILING_TOLERANCE.get(model.method, 0)


@pytest.mark.parametrize("shape", [(1, 37), (7, 5)])
def test_an_image_smaller_than_the_window_gets_a_result(model, shape):
    labels = model.segment(IMAGE[: shape[0], : shape[1]])
    assert labels.shape == shape
    assert set(np.unique(labels)) <= set(model.ids)


def test_a_saved_model_gives_the_same_result(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = jaxtex.load(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert repr(loaded) == repr(model)
    np.testing.assert_array_equal(loaded.probabilities(IMAGE), model.probabilities(IMAGE))


def test_an_unknown_class_is_refused():
    with pytest.raises(jaxtex.InputError, match="no class 9"):
        trained("lbp").segment(IMAGE, classes=[9])


def test_damaged_and_foreign_files_are_refused(tmp_path):
    trained("lbp").save(tmp_path / "model.npz")
    whole = (tmp_path / "model.npz").read_bytes()
    contents = [
        b"",
        b"text",
        whole[: len(whole) // 2],
        whole[:-10],
        whole[:99] + b"x" + whole[100:],
    ]
    for n, content in enumerate(contents):
        (tmp_path / f"bad{n}.npz").write_bytes(content)
    np.savez(tmp_path / "bad-arrays.npz", x=np.zeros(3))
    np.savez(tmp_path / "bad-pickle.npz", metadata=np.array({"a": 1}))
    with zipfile.ZipFile(tmp_path / "bad-zip.npz", "w") as archive:
        archive.writestr("metadata", "[1]")
    for path in tmp_path.glob("bad*"):
        with pytest.raises(jaxtex.InputError, match=f"{path.name}: not a jaxtex model"):
            jaxtex.load(path)


def test_a_newer_format_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", metadata=json.dumps({"format": "jaxtex-model", "version": 99}))
    with pytest.raises(jaxtex.InputError, match="upgrade jaxtex"):
        jaxtex.load(tmp_path / "new.npz")
