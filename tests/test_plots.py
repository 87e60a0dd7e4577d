import io

import matplotlib
import numpy as np
import pytest
from PIL import Image

from jaxtex.errors import InputError
from jaxtex.io.atomic import write_figure
from jaxtex.io.outputs import write_labels
from jaxtex.model.fitting import fit
from jaxtex.plots import figures as plots


def test_names_are_plain_text(tmp_path):
    names = {1: "$x$", 2: r"$\nonsense{$", 3: "_hidden", 4: "<b>"}
    figure = plots.comparison(np.eye(4), {"$t$": np.eye(4, dtype=int) + 1}, names)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        write_figure(tmp_path / "figure.svg", figure)
    svg = (tmp_path / "figure.svg").read_text()
    for text in ("$x$", r"$\nonsense{$", "_hidden", "&lt;b&gt;", "$t$"):
        assert f">{text}</text>" in svg


def test_panels_legend_and_label_files_share_colours(tmp_path):
    labels, names = np.array([[85, 255]]), {85: "a", 170: "b", 255: "c"}
    figure = plots.comparison(np.zeros((1, 2, 5)), {"result": labels}, names)
    write_labels(tmp_path / "labels.png", labels, list(names))
    in_file = np.array(Image.open(tmp_path / "labels.png").convert("RGB"))
    np.testing.assert_array_equal(figure.axes[1].images[0].get_array(), in_file)
    legend = [patch.get_facecolor()[:3] for patch in figure.legends[0].get_patches()]
    np.testing.assert_allclose(255 * np.array(legend[::2]), in_file[0])


@pytest.fixture(scope="module")
def model():
    """A model whose ids are the colours red and blue."""
    mask = np.where(np.eye(8), 0xFF0000, 0x0000FF)
    return fit([np.eye(8)], [mask], method="lbp", names={0xFF0000: "<b>$x$"}, colour_ids=True)


def test_a_model_gives_its_names_and_colours_to_a_figure_that_shows_itself(model):
    figure = plots.comparison(np.zeros((1, 3)), np.array([[0xFF0000, 0x0000FF, 7]]), model)
    assert figure.axes[1].images[0].get_array().tolist() == [[[255, 0, 0], [0, 0, 255], [0, 0, 0]]]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["#0000ff", "<b>$x$"]
    assert Image.open(io.BytesIO(figure._repr_png_())).format == "PNG"
    with pytest.raises(InputError, match=r"\(H, W\) ids, not \(1, 3, 2\)"):
        plots.comparison(np.zeros((1, 3)), np.zeros((1, 3, 2)), model)


def test_a_notebook_shows_a_models_classes_as_text_in_their_colours(model):
    html = model._repr_html_()
    assert '<span style="color: #ff0000">&#9632;</span> &lt;b&gt;$x$' in html
    assert "<b>" not in html
    assert "mathjax_ignore" in html
