import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.color import rgb2hsv
from sklearn.naive_bayes import GaussianNB

from jaxtex.baselines.haralick import chroma
from jaxtex.data.synthetic import synthetic_textures
from jaxtex.model.fitting import fit, fit_textures
from jaxtex.model.model import load
from jaxtex.ops.cooccurrence import haralick

TEXTURES = synthetic_textures(64)
IMAGE = np.hstack([TEXTURES["cells"][:, :40], TEXTURES["weave"][:, :24]])
MASK = np.broadcast_to(np.arange(64) >= 40, (64, 64)) + 1


def test_probabilities_equal_scikit_learns_naive_bayes():
    scribbles = MASK * (np.arange(64) % 3 == 0)[:, None]
    model = fit([IMAGE], [scribbles], ignore=0, method="haralick-gray")
    features = np.float64(haralick(IMAGE, span=(IMAGE.min(), IMAGE.max()))).reshape(64, 64, -1)
    reference = GaussianNB(var_smoothing=0).fit(features[scribbles > 0], scribbles[scribbles > 0])
    expected = reference.predict_proba(features.reshape(64 * 64, -1)).reshape(64, 64, 2)
    assert_allclose(model.probabilities(IMAGE), expected, atol=1e-3)


def test_tiles_equal_the_whole_at_awkward_sizes():
    model = fit([IMAGE], [MASK], method="haralick-gray")
    image = np.tile(IMAGE, (2, 3))[:127, :131]
    whole = np.take(model.ids, jax.jit(model.segmenter.labels)(image))
    assert_array_equal(model.segment(image, memory=1), whole)
    assert model.segment(IMAGE[:1, :3]).shape == (1, 3)


def test_dim_16_bit_input_is_quantised_over_the_stored_range(tmp_path):
    dim = IMAGE.astype(np.uint16)
    fit([dim], [MASK], method="haralick-gray").save(tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    assert_array_equal(model.segmenter.span, [dim.min(), dim.max()])
    assert_array_equal(
        model.segment(dim), fit([IMAGE], [MASK], method="haralick-gray").segment(IMAGE)
    )


def test_chroma_equals_patch_statistics_of_scikit_images_hsv():
    image = np.random.default_rng(0).integers(0, 256, (12, 15, 3), np.uint8)
    hue, saturation, _ = np.moveaxis(rgb2hsv(image), -1, 0)
    terms = np.cos(2 * np.pi * hue), np.sin(2 * np.pi * hue), saturation, saturation**2
    cos, sin, mean, square = (ndimage.uniform_filter(t, 9, mode="mirror") for t in terms)
    expected = np.dstack([cos, sin, 1 - np.hypot(cos, sin), mean, np.sqrt(square - mean**2)])
    assert_allclose(jax.jit(chroma)(image), expected, atol=1e-5)


def test_colour_tells_apart_one_texture_in_two_tints():
    red, blue = (np.uint8(TEXTURES["grain"][..., None] * t) for t in ([1, 0.5, 0.5], [0.6, 0.6, 1]))
    model = fit_textures({"blue": [blue[:32]], "red": [red[:32]]}, method="haralick-color")
    labels = model.segment(np.vstack([blue[32:], red[32:]]))
    assert (labels[:27] == 1).all()
    assert (labels[37:] == 2).all()
