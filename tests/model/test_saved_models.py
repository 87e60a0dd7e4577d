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
