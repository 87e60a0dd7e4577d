import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from jaxtex import metrics
from jaxtex.errors import InputError


@given(st.integers(0, 999), st.sampled_from([None, -3, 85]))
def test_scores_equal_scikit_learns(seed, ignore):
    predicted, truth = np.random.default_rng(seed).choice([-3, 0, 85, 2**24], (2, 9, 11))
    kept = truth[truth != ignore], predicted[truth != ignore]
    counts = metrics.confusion(predicted, truth, ignore=ignore)
    np.testing.assert_array_equal(counts.matrix, reference.confusion_matrix(*kept))
    assert metrics.accuracy(predicted, truth, ignore=ignore) == reference.accuracy_score(*kept)
    jaccard = reference.jaccard_score(*kept, average=None)
    assert list(metrics.iou(predicted, truth, ignore=ignore).values()) == pytest.approx(jaccard)
    assert metrics.mean_iou(predicted, truth, ignore=ignore) == pytest.approx(jaccard.mean())


def test_confusions_pool_across_images_and_chunks(monkeypatch):
    predicted, truth = np.random.default_rng(0).integers(0, 3, (2, 2, 50))
    whole = metrics.confusion(predicted, truth)
    monkeypatch.setattr(metrics, "_CHUNK", 7)
    first, second = map(metrics.confusion, predicted, truth)
    assert first + second == whole


def test_area_quality_ignores_ids_and_gives_a_constant_the_largest_region():
    truth = np.array([[1, 1, 1, 2, 2, 3]])
    assert metrics.area_quality(9 - truth, truth) == 1
    assert metrics.area_quality(0 * truth, truth) == 0.5


def test_a_true_region_is_matched_once_and_by_the_larger_prediction():
    truth, predicted = [[1, 1, 1, 1, 1, 2, 3, 4]], [[7, 7, 7, 8, 8, 8, 8, 8]]
    assert metrics.area_quality(predicted, truth) == 2 / 8


def test_components_are_regions_of_their_own():
    truth, predicted = [[1, 1, 2, 1, 1]], [[1, 1, 2, 3, 3]]
    assert metrics.area_quality(predicted, truth) == 3 / 5
    assert metrics.area_quality(predicted, truth, by="component") == 1


def test_refusals():
    with pytest.raises(InputError, match="shape"):
        metrics.accuracy([1, 2], [1])
    with pytest.raises(InputError, match="no pixel"):
        metrics.accuracy([1], [0], ignore=0)
    with pytest.raises(InputError, match="one"):
        metrics.area_quality(np.ones((2, 2, 2)), np.ones((2, 2, 2)))
