import matplotlib
import numpy as np
from PIL import Image

from jaxtex import plots
from jaxtex.data.outputs import write_labels


def test_names_are_plain_text(tmp_path):
    names = {1: "$x$", 2: r"$\nonsense{$", 3: "_hidden", 4: "<b>"}
    figure = plots.comparison(np.eye(4), {"$t$": np.eye(4, dtype=int) + 1}, names)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plots.save_figure(tmp_path / "figure.svg", figure)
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
