import functools
import re

import jax
import numpy as np
import pytest

from jaxtex import backend
from jaxtex.errors import InputError
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.recipes import Recipe
from jaxtex.mdlstm.stem import Up
from jaxtex.mdlstm.training import State, gradient, update
from jaxtex.mdlstm.wavefront import DIRECTIONS

NAMES = "w_input", "w_row", "w_col", "bias", "peephole", "w_output", "bias_output"
IMAGES = np.random.default_rng(0).standard_normal((2, 5, 6, 3), np.float32)
LABELS = (IMAGES[..., 0] > 0).astype(np.int16)
DEEP = {"hidden": 3, "classes": 2, "layers": 2, "stem": 2, "width": 4}


def rnnlib(path, dtype):
    case = np.load(path)
    assert (case["directions"] == DIRECTIONS).all()
    _, classes, hidden = case["w_output"].shape
    params = {"layer_0": {name: case[name].astype(dtype) for name in NAMES}}
    return case, MDLSTM(hidden, classes, "graves"), params


def shapes(network):
    return jax.eval_shape(network.init, jax.random.key(0), IMAGES)["params"]


def test_probabilities_and_gradients_are_rnnlibs_in_float64(shared):
    case, network, params = rnnlib(shared / "reference/rnnlib-small.npz", np.float64)
    image, labels = case["image"][None], case["labels"][None]
    with jax.enable_x64():
        probabilities = jax.nn.softmax(jax.jit(network.apply)({"params": params}, image))
        gradients, totals = jax.jit(functools.partial(gradient, network))(params, image, labels)
    close = functools.partial(np.testing.assert_allclose, atol=1e-9, rtol=0)
    close(np.asarray(probabilities)[0], case["probabilities"])
    close(totals.loss, case["loss"])
    for name in NAMES:
        close(gradients["layer_0"][name], case[f"grad_{name}"])


def test_probabilities_are_rnnlibs_in_float32_at_the_papers_size(shared):
    case, network, params = rnnlib(shared / "reference/rnnlib-paper.npz", np.float32)
    logits = jax.jit(network.apply)({"params": params}, case["image"][None])
    assert logits.dtype == np.float32
    np.testing.assert_allclose(jax.nn.softmax(logits[0]), case["probabilities"], atol=1e-3)


@pytest.mark.parametrize(
    ("hidden", "count"), [(10, 5_411), (30, 40_211), (50, 107_011), (80, 267_211)]
)
def test_the_weight_counts_are_rnnlibs(hidden, count):
    assert sum(part.size for part in jax.tree.leaves(shapes(MDLSTM(hidden)))) == count


def test_a_deep_networks_gradient_matches_finite_differences():
    network, rng = MDLSTM(**DEEP), np.random.default_rng(0)
    params, towards = (
        jax.tree.map(lambda part: rng.normal(0, 0.4, part.shape), shapes(network)) for _ in "ab"
    )
    with jax.enable_x64():
        run = jax.jit(lambda params: gradient(network, params, IMAGES, LABELS))
        slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, run(params)[0], towards)))
        low, high = (
            float(run(jax.tree.map(lambda p, d, by=by: p + by * d, params, towards))[1].loss)
            for by in (-1e-6, 1e-6)
        )
    assert slope == pytest.approx((high - low) / 2e-6, rel=1e-6)


def test_a_residual_layer_with_no_output_passes_its_input_on():
    network, rng = MDLSTM(**DEEP), np.random.default_rng(0)
    params = jax.tree.map(lambda part: rng.standard_normal(part.shape, "f4"), shapes(network))
    params["layer_1"]["w_output"] *= 0
    params["layer_1"]["bias_output"] *= 0
    np.testing.assert_allclose(
        jax.jit(network.apply)({"params": params}, IMAGES),
        jax.jit(network.clone(layers=1).apply)({"params": params}, IMAGES),
        atol=1e-4,
    )


@pytest.mark.parametrize(("stem", "size"), [(0, (2, 3)), (1, (1, 1)), (3, (17, 10))])
def test_a_deep_network_labels_every_pixel(stem, size):
    network = MDLSTM(**DEEP | {"stem": stem})
    images = np.zeros((2, *size, 3), "f4")
    logits, _ = jax.eval_shape(network.init_with_output, jax.random.key(0), images)
    assert logits.shape == (2, *size, 2)


def test_the_way_up_puts_each_quarter_in_its_pixel():
    coarse = np.arange(6, dtype="f4").reshape(1, 2, 3, 1)
    dense = {"kernel": np.full((1, 4), 10, "f4"), "bias": np.arange(4, dtype="f4")}
    fine = Up(1).apply({"params": {"Dense_0": dense}}, coarse, (3, 5))
    assert fine[0, ..., 0].tolist() == [
        [0, 1, 10, 11, 20],
        [2, 3, 12, 13, 22],
        [30, 31, 40, 41, 50],
    ]


def test_inference_and_a_training_step_lower_for_accelerators():
    network, recipe = MDLSTM(**DEEP), Recipe()
    params = shapes(network)
    state = State(params, jax.eval_shape(recipe.transformation().init, params))

    def step(state):
        return update(recipe, state, *gradient(network, state.params, IMAGES, LABELS))

    with backend.forced(backend.ACCELERATOR):
        traces = (
            jax.jit(network.apply).trace({"params": params}, IMAGES),
            jax.jit(step).trace(state),
        )
    inference, training = (t.lower(lowering_platforms=("cuda", "tpu")).as_text() for t in traces)
    assert "stablehlo.dot" in training
    products = re.findall(r"stablehlo\.(?:dot|convolution).*", inference)
    assert {line.count("HIGHEST") for line in products} == {2}


def test_on_an_accelerator_the_directions_share_one_loop_in_each_pass():
    network, images = MDLSTM(3, 2), np.zeros((1, 9, 9, 3), "f4")
    labels = np.zeros(images.shape[:3], "i4")
    params = jax.eval_shape(network.init, jax.random.key(0), images)["params"]
    with backend.forced(backend.ACCELERATOR):
        forward = jax.jit(network.apply).trace({"params": params}, images)
        both = jax.jit(gradient, static_argnums=0).trace(network, params, images, labels)
    lowered = (trace.lower(lowering_platforms=("cuda",)) for trace in (forward, both))
    assert [each.as_text().count("stablehlo.while") for each in lowered] == [1, 2]


@pytest.mark.parametrize(
    ("settings", "images", "message"),
    [
        ({"cell": "gru"}, IMAGES, "unknown cell 'gru'"),
        ({"layers": 0}, IMAGES, "at least 1"),
        ({}, IMAGES[0], r"\(B, H, W, C\)"),
    ],
)
@pytest.mark.usefixtures("as_users_run")
def test_bad_arguments_are_named(settings, images, message):
    with pytest.raises(InputError, match=message):
        MDLSTM(**settings).init(jax.random.key(0), images)
