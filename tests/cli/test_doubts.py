"""What the commands say of backbones, novelty, pixel sizes and accuracy, with a stand-in method."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

from jaxtex.features.backbones import Backbone
from jaxtex.model.model import load
from tests.stand_in import StandIn

pytestmark = pytest.mark.usefixtures("stand_in")

TRAIN = "train --method stand-in --out m.npz "
IMAGE = np.tile(np.uint8([50, 150]).repeat(50), (80, 1))


def write(name, micrometres=None, image=IMAGE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    size = {"resolution": (1 / micrometres,) * 2, "metadata": {"unit": "um"}} if micrometres else {}
    tifffile.imwrite(name, image, imagej=True, **size)


def novel_shares():
    with Path("o/areas.csv").open(encoding="utf-8", newline="") as file:
        return {row["image"]: row["novel_share"] for row in csv.DictReader(file)}


@pytest.fixture
def trained(jaxtex):
    """Trains m.npz at a pixel size of 2 micrometres, and returns what `train` printed."""
    write("a.tif", 2)
    write("mask.tif", image=IMAGE // 50)
    return jaxtex(TRAIN + "--images a.tif --masks mask.tif").out


def test_train_and_info_say_what_the_accuracy_was_measured_on(jaxtex, trained):
    for out in (trained, jaxtex("info m.npz").out):
        assert "pixel size: 2 um\n" in out
        assert re.search(r"measured on: 4 held-out images\nid .*\n1 .* 87.5%\n3 .* -\n", out)


@pytest.mark.parametrize(("sizes", "kept"), [((2, 2.1, None), 2.05), ((1, 2, 2), None)])
def test_training_files_give_a_pixel_size_only_if_they_agree(jaxtex, sizes, kept):
    for name, size in zip("abc", sizes, strict=True):
        write(f"t/{name}.tif", size)
    notes = jaxtex(TRAIN + "--textures t").notes
    assert load("m.npz").pixel_size == pytest.approx(kept)
    assert len(notes) == (kept is None)
    assert all("from 1 um in t/a.tif to 2 um in t/c.tif" in note for note in notes)


def test_segment_names_the_images_of_another_pixel_size(jaxtex, trained):
    for name, size in {"fine": 1.7, "near": 2.2, "coarse": 2.3, "unknown": None}.items():
        write(f"in/{name}.tif", size)
    coarse, fine = jaxtex("segment m.npz in --out o").notes
    assert re.search("in/coarse.tif: .*pixel size is 2.3 um.* 2 um", coarse)
    assert "in/fine.tif" in fine


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ("", 0.3),
        ("--probabilities", 0.3),
        ("--crop 10,0,80,80", 0.25),
        ("--region region.tif", 0.5),
        ("--region region.tif --crop 10,0,99,99 --uncertainty", 0.4),
    ],
)
def test_the_novel_share_counts_only_the_selected_pixels(jaxtex, trained, options, share):
    columns = np.indices(IMAGE.shape)[1]
    write("b.tif", image=np.where(columns < 30, np.uint8(250), IMAGE))
    write("region.tif", image=np.uint8((columns < 30) | (columns >= 70)))
    notes = jaxtex(f"segment m.npz a.tif b.tif --out o --memory 1M {options}").notes
    assert novel_shares() == {"a.tif": "0.000000", "b.tif": f"{share:.6f}"}
    assert len(notes) == (share > 0.25)
    assert all(f"b.tif: {share:.0%} of it is novel" in note for note in notes)


def test_the_novel_share_is_empty_if_the_model_cannot_tell(jaxtex, model):
    assert not jaxtex("segment m.npz a.png --out o").notes
    assert novel_shares() == {"a.png": ""}


def test_a_table_without_the_novel_share_keeps_its_rows(jaxtex, trained):
    Path("o").mkdir()
    Path("o/areas.csv").write_text("image,labels,id,class,pixels,share\nz.tif,z.png,1,1,9,1.0\n")
    jaxtex("segment m.npz a.tif --out o")
    assert novel_shares() == {"a.tif": "0.000000", "z.tif": ""}
    assert Path("o/areas.csv").read_text().splitlines()[-1] == "z.tif,z.png,1,1,9,1.0,"


def test_missing_weights_get_one_line_for_the_whole_batch(refusal, trained, monkeypatch):
    monkeypatch.setattr(StandIn, "tiles", lambda *_: Backbone("convnext", "0", "gone").weights())
    assert refusal("segment m.npz a.tif mask.tif --out o").startswith(
        "jaxtex: error: the model needs the convnext weights that were in gone"
    )


def test_the_backbone_reaches_a_method_that_has_one(jaxtex, refusal, trained):
    assert "backbone: dinov2" in trained
    line = TRAIN + "--images a.tif --masks mask.tif --backbone "
    for backbone in ("none", "some/folder"):
        assert f"backbone: {backbone}\n" in jaxtex(line + backbone).out
    assert "lbp has no setting 'backbone'" in refusal(line + "none --method lbp")


@pytest.mark.parametrize(
    ("options", "used", "printed"),
    [
        ("", "none", "--backbone=none"),
        ("--backbone convnext", "convnext", "--backbone=convnext"),
        ("--set backbone=dinov2", "dinov2", "--set=backbone="),
    ],
)
def test_the_demo_uses_no_backbone_unless_told_to(jaxtex, options, used, printed):
    out = jaxtex(f"demo --method stand-in {options}").out
    command = out.splitlines()[-3]
    assert f"backbone: {used}\n" in out
    assert (printed in command, command.count("backbone")) == (True, 1)
