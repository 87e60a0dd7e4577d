import jax
import numpy as np
import pytest
from scipy import ndimage

import jaxtex
from jaxtex import backend
from jaxtex.ops import windows


def direct_histograms(codes, bins, window):
    counts = ndimage.uniform_filter(np.eye(bins)[codes], (window, window, 1), mode="constant")
    return counts / counts.sum(-1, keepdims=True)


@pytest.mark.parametrize(
    ("shape", "window"), [((40, 70), 17), ((5, 3), 31), ((1, 9), 3), ((7, 7), 1)]
)
def test_local_histograms_equal_a_box_filter(shape, window):
    codes = np.random.default_rng(0).integers(0, 10, shape)
    expected = direct_histograms(codes, 10, window)
    np.testing.assert_allclose(jaxtex.local_histograms(codes, 10, window), expected, atol=1e-6)


@pytest.mark.parametrize(("classes", "window"), [(2, 5), (30, 17), (5, 65)])
def test_the_fast_distance_equals_a_direct_equation_5(classes, window):
    rng = np.random.default_rng(classes)
    bins = [10, 10, 26, 10, 42]
    codes = [rng.integers(0, count, (45, 70)) for count in bins]
    models = [rng.dirichlet(np.ones(count), classes) for count in bins]
    expected = sum(
        -direct_histograms(code, model.shape[1], window) @ np.log(model).T
        for code, model in zip(codes, models, strict=True)
    )
    np.testing.assert_allclose(jaxtex.likelihoods(codes, models, window), expected, rtol=2e-5)


def test_a_code_that_a_class_never_showed_has_a_finite_distance():
    histograms = jaxtex.class_histograms(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 1]), 2, 3)
    unseen = np.full((1, 4, 4), 2)
    np.testing.assert_allclose(jaxtex.likelihoods(unseen, histograms[None]), np.log(5), rtol=1e-5)
    assert np.isfinite(jaxtex.likelihoods(unseen, np.eye(3)[None, :2])).all()


def test_class_histograms_count_only_labelled_pixels():
    rng = np.random.default_rng(0)
    codes, labels = rng.integers(0, 13, (2, 20, 30)), rng.integers(-1, 4, (2, 20, 30))
    counts = np.stack([np.bincount(codes[labels == k], minlength=10)[:10] + 1 for k in range(3)])
    expected = counts / counts.sum(1, keepdims=True)
    np.testing.assert_allclose(jaxtex.class_histograms(codes, labels, 3), expected, rtol=1e-6)


@pytest.mark.parametrize("forms", [backend.CPU, backend.ACCELERATOR])
@pytest.mark.parametrize(("window", "first", "rows"), [(7, 0, 70), (37, 33, 20), (7, 33, 20)])
def test_window_sums_stay_exact_when_a_running_total_wraps(forms, window, first, rows):
    values = np.random.default_rng(0).integers(0, 2**31 // window**2, (70, 90, 2), np.int32)
    padded = np.pad(values, [(window // 2,) * 2] * 2 + [(0, 0)])
    boxes = np.lib.stride_tricks.sliding_window_view(padded, (window, window), (0, 1))

    @jax.jit
    def sums(values):
        return windows.window_sums(lambda y: values[y], 70, window, first=first, rows=rows)

    with backend.forced(forms):
        np.testing.assert_array_equal(sums(values), boxes.sum((-1, -2))[first:][:rows])


def test_vmap_equals_a_loop():
    codes = np.random.default_rng(0).integers(0, 10, (2, 20, 30))
    expected = [jaxtex.local_histograms(code) for code in codes]
    np.testing.assert_allclose(jax.vmap(jaxtex.local_histograms)(codes), expected, rtol=1e-6)


def test_an_even_window_is_refused():
    with pytest.raises(jaxtex.InputError, match="odd"):
        jaxtex.local_histograms(np.zeros((4, 4), int), window=4)
