"""Models that earlier versions saved must open, and label as they did. Never regenerate these."""

from pathlib import Path

import numpy as np
import pytest

import jaxtex

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("method", jaxtex.METHODS)
def test_a_format_1_model_gives_its_labels(method):
    folder = FIXTURES / "format-1"
    expected = jaxtex.read_labels(folder / f"{method}.png")
    labels = jaxtex.load(folder / f"{method}.npz").segment(jaxtex.read_image(folder / "image.png"))
    assert len(np.unique(expected)) > 1
    assert np.mean(labels == expected) >= 0.999


@pytest.mark.parametrize("name", ["format-1/af-plus-rgb", "format-2/af-plus"])
def test_an_af_plus_model_gives_its_probabilities(name):
    expected = np.load(FIXTURES / f"{name}-probabilities.npy")
    image = jaxtex.read_image(FIXTURES / "format-1" / "af-plus-rgb.png")
    shares = jaxtex.load(FIXTURES / f"{name}.npz").probabilities(image)[::4, ::4]
    assert np.mean(np.abs(shares - expected) < 0.02) > 0.999


def test_a_format_1_af_plus_model_is_one_expert_that_no_longer_guesses_exposure(tmp_path):
    path = FIXTURES / "format-1" / "af-plus-rgb.npz"
    with np.load(path) as file:
        assert "prototypes" in file
        accuracy = file["accuracy"].tolist()
    model = jaxtex.load(path)
    assert (model.summary()["experts"], model.summary()["exposure"]) == (
        "code maps 1.00",
        "left as it is",
    )
    assert list(model.estimated_accuracy().values()) == accuracy
    model.save(tmp_path / "again.npz")
    assert repr(jaxtex.load(tmp_path / "again.npz")) == repr(model)
    with pytest.raises(jaxtex.InputError, match="novelty"):
        model.novelty(np.zeros((8, 8, 3), np.uint8))
