"""The fused window sums, as far as a CPU can check them."""

import functools

import jax
import numpy as np
import pytest
from jax.experimental.pallas import mosaic_gpu as plgpu
from numpy.lib.stride_tricks import sliding_window_view

import jaxtex
from jaxtex import backend
from jaxtex.ops import window_kernel
from jaxtex.ops.windows import pick, window_sums
from tests.plain_arrays import on_plain_arrays


def assert_exact(context, window, depth):
    """On several small blocks in each direction, with sums that wrap."""
    shape = window + 9, window + 300 // depth, depth
    values = np.random.default_rng(0).integers(-(2**31), 2**31, shape, np.int32)
    with context, pytest.MonkeyPatch.context() as patch:
        patch.setattr(window_kernel, "ROWS", 4)
        patch.setattr(window_kernel, "STRIP", 256)
        sums = jax.jit(window_kernel.fused_sums, static_argnums=1)(values, window)
    windows = sliding_window_view(values, (window, window), (0, 1))
    np.testing.assert_array_equal(sums, windows.sum((-2, -1), np.int32))


@pytest.mark.parametrize(("window", "depth"), [(3, 2), (17, 10), (31, 32), (45, 24)])
def test_sums_are_exact(window, depth):
    assert_exact(on_plain_arrays(), window, depth)


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="needs the interpreter of jax 0.12")
def test_sums_are_exact_in_the_interpreter():
    assert_exact(plgpu.force_gpu_interpret_mode(plgpu.InterpretGPUParams()), 7, 8)


@pytest.mark.parametrize(
    ("window", "depth", "dtype", "kernels"),
    [(31, 32, "i4", 1), (65, 10, "i4", 1), (255, 32, "i4", 0), (31, 5, "i4", 0), (31, 8, "u2", 0)],
)
def test_a_batch_lowers_to_the_kernel_where_it_fits(window, depth, dtype, kernels, lowers_kernels):
    def sums(values):
        return window_sums(functools.partial(pick, values), len(values), window)

    with backend.forced(backend.ACCELERATOR):
        batch = jax.ShapeDtypeStruct((2, 130, 200, depth), dtype)
        assert lowers_kernels(jax.vmap(sums), batch) == kernels


def test_likelihoods_through_the_kernel_are_those_without_it(hopper, monkeypatch):
    rng = np.random.default_rng(0)
    codes, histograms = rng.integers(4, size=(2, 9, 13)), rng.dirichlet(np.ones(4), (2, 3))
    expected = jaxtex.likelihoods(codes, histograms, window=5)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda values, cuda, default: cuda(values))
    with backend.forced(backend.ACCELERATOR), on_plain_arrays():
        np.testing.assert_allclose(jaxtex.likelihoods(codes, histograms, window=5), expected, 1e-6)
