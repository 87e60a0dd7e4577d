"""The fused kernels, as far as a CPU can check them. `experiments.lstm_speed` does the rest."""

import functools
import logging

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxtex import backend
from jaxtex.mdlstm.cells import Cell
from jaxtex.mdlstm.kernel import layer, plan
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.sweep import Weights, sweep
from jaxtex.mdlstm.tiles import logit_tiles
from jaxtex.mdlstm.training import gradient
from tests.plain_arrays import on_plain_arrays

quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def assert_agrees_with_the_scan(context, cell, units, shape, error_size=1.0):
    rng = np.random.default_rng(0)
    shapes = (4, units, 5, 2 * units + shape[-1] + 1), (4, 4, units), (4, 3, units)
    weights = Weights(*(rng.uniform(-0.3, 0.3, each).astype("f4") for each in shapes))
    images = rng.standard_normal(shape, np.float32)
    error = error_size * rng.standard_normal((*shape[:3], 3), np.float32)

    def results(function):
        outputs, pull_back = jax.vjp(functools.partial(function, cell), weights, images)
        return outputs, *jax.tree.leaves(pull_back(error))

    expected = quick_jit(lambda: results(sweep))()
    with context, pytest.MonkeyPatch.context() as patch:
        patch.setattr(layer, "ROWS", 8)  # Only tensor cores need 64, which is slow here.
        got = jax.block_until_ready(quick_jit(lambda: results(layer.fused_sweep))())
    for ours, theirs, bound in zip(got, expected, [1e-3] + 4 * [1e-2], strict=True):
        assert np.linalg.norm(np.float64(ours) - theirs) < bound * np.linalg.norm(
            np.float64(theirs)
        )


@pytest.mark.parametrize(
    ("cell", "shape", "error_size"),
    [
        (Cell("leifert"), (2, 19, 3, 3), 1e-12),  # Three strips; errors below float16's range.
        (Cell("halved", gate_clip=0.05), (1, 10, 11, 20), 1.0),  # Wider than a strip is tall.
    ],
)
def test_values_and_gradients_agree_with_the_scan(cell, shape, error_size):
    assert_agrees_with_the_scan(on_plain_arrays(), cell, 5, shape, error_size)


def test_an_image_of_one_tile_goes_to_the_kernel_with_its_padding_masked(hopper, monkeypatch):
    rng, network = np.random.default_rng(0), MDLSTM(3, 2)
    image = rng.standard_normal((5, 7, 2), np.float32)
    monkeypatch.setenv(backend.SWITCH, "0")
    expected, variables = quick_jit(network.init_with_output)(jax.random.key(0), image[None])
    monkeypatch.setenv(backend.SWITCH, "1")
    monkeypatch.setattr(layer, "ROWS", 8)
    monkeypatch.setattr("jaxtex.mdlstm.tiles.bucket", lambda length: length + 2)
    with on_plain_arrays():
        [tile] = logit_tiles(Cell(), variables["params"]["layer_0"], image, np.asarray, 2**30)
    # Not 0: the kernel's products are in float16.
    assert 1e-6 < np.abs(tile.inputs[tile.keep] - expected[0]).max() < 1e-3


def test_inputs_past_the_range_of_float16_saturate_the_gates(monkeypatch):
    rng = np.random.default_rng(0)
    weights = Weights(
        *(rng.normal(size=s).astype("f4") for s in [(4, 2, 5, 6), (4, 4, 2), (4, 1, 2)])
    )
    images = np.float32([[[[1e6], [0.5]], [[-1e9], [1]]]])
    monkeypatch.setattr(layer, "ROWS", 8)
    with on_plain_arrays():
        outputs = quick_jit(functools.partial(layer.fused_sweep, Cell()))(weights, images)
    np.testing.assert_allclose(outputs, sweep(Cell(), weights, images), atol=1e-2)


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="needs the interpreter of jax 0.12")
def test_two_warpgroups_agree_with_the_scan_and_do_not_race():
    from jax._src.pallas.mosaic_gpu.interpret.gpu_callbacks import get_races

    context = plgpu.force_gpu_interpret_mode(plgpu.InterpretGPUParams(detect_races=True))
    assert_agrees_with_the_scan(context, Cell(), 18, (1, 9, 2, 2))
    assert not get_races().races_found


@pytest.mark.parametrize(
    ("network", "channels"),
    [
        (MDLSTM(10, cell="leifert"), 3),
        (MDLSTM(30), 3),
        (MDLSTM(50), 48),
        (MDLSTM(80, 64, gate_clip=1.0), 64),
    ],
)
def test_both_kernels_lower_for_cuda(network, channels, lowers_kernels):
    images = jax.ShapeDtypeStruct((2, 100, 100, channels), "f4")
    labels = jax.ShapeDtypeStruct(images.shape[:3], "i4")
    # As `train` leaves them: their types name a mesh, and those of the images do not.
    everywhere = NamedSharding(Mesh(jax.devices()[:1], "batch"), PartitionSpec())
    variables = jax.tree.map(
        lambda each: each.update(sharding=everywhere),
        jax.eval_shape(network.init, jax.random.key(0), images),
    )

    assert lowers_kernels(network.apply, variables, images) == 1
    step = functools.partial(gradient, network)
    assert lowers_kernels(step, variables["params"], images, labels) == 2


def test_arrays_on_the_cpu_of_a_hopper_machine_get_the_scan(hopper, monkeypatch):
    network, images = MDLSTM(3, 2), np.ones((1, 4, 5, 2), "f4")

    def results():
        sweep.clear_cache()
        return quick_jit(lambda: network.init_with_output(jax.random.key(0), images)[0])()

    with on_plain_arrays():
        got = results()
    monkeypatch.setenv(backend.SWITCH, "0")
    np.testing.assert_array_equal(got, results())


@given(st.integers(1, 200), st.integers(1, 100))
def test_the_schedule_ends_at_the_last_pixel_and_leaves_time_to_fetch(height, width):
    front = plan.KernelWavefront(1, height, width, plan.ROWS)
    assert front.step_at(*np.indices((height, width))).max() == front.steps - 1
    assert front.delay >= 2


def test_the_scan_runs_wherever_the_kernel_does_not_apply(hopper, monkeypatch):
    assert plan.choose(Cell(), 80, 64).kernel
    assert not plan.choose(Cell("graves"), 30, 3).kernel
    assert not any(plan.choose(Cell(), *layer).kernel for layer in [(81, 3), (80, 65), (10, 300)])
    assert (
        str(plan.choose(Cell(), 30, 3, "f8")) == "the scan: the kernel takes float32, not float64"
    )
    monkeypatch.setenv(backend.SWITCH, "0")
    assert plan.choose(Cell(), 30, 3) == (False, "kernels are off; JAXTEX_KERNEL=1 turns them on")
    monkeypatch.delenv(backend.SWITCH)
    assert not plan.choose(Cell(), 30, 3).kernel
    backend.jax.__version_info__, backend.jax.__version__ = (0, 10, 2), "0.10.2"
    assert plan.choose(Cell(), 30, 3) == (False, "jax 0.10.2 is older than 0.11")
    hopper.compute_capability, hopper.device_kind = "8.0", "A100"
    assert plan.choose(Cell(), 30, 3) == (False, "the device, A100, is not a Hopper GPU")


def test_the_log_says_once_which_sweep_runs(hopper, caplog):
    plan._log.cache_clear()
    with caplog.at_level(logging.INFO, "absl"):
        for _ in range(2):
            plan.choose(Cell(), 30, 3)
    assert caplog.messages == [
        "The 2D LSTM runs as the fused kernel: 30 units on 3 channels fit a Hopper GPU"
    ]
