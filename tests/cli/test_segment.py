import csv
import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from jaxtex.cli import console
from jaxtex.io.images import read_image
from jaxtex.io.labels import read_labels
from jaxtex.model.fitting import fit
from jaxtex.model.model import uncertainty


def areas(folder):
    with Path(folder, "areas.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_every_output_equals_the_librarys_even_in_tiles(jaxtex, model, scene, save):
    image = np.tile(scene[0], (3, 3))
    save("big.png", image)
    jaxtex("segment m.npz big.png --out o --overlay --probabilities --uncertainty --memory 1M")
    labels, shares = model.segment(image), model.probabilities(image)
    assert Image.open("o/big.png").mode == "P"
    assert_array_equal(read_labels("o/big.png"), labels)
    assert_allclose(read_image("o/big_probabilities.tif"), shares, atol=1e-6)
    assert_allclose(read_image("o/big_uncertainty.png"), 255 * uncertainty(shares), atol=0.51)
    colours = np.array(Image.open("o/big.png").convert("RGB"))
    assert_allclose(read_image("o/big_overlay.png"), image[..., None] / 2 + colours / 2, atol=1)
    assert [(row["class"], int(row["pixels"])) for row in areas("o")] == [
        ("clouds", (labels == 1).sum()),
        ("grain", (labels == 2).sum()),
    ]


def test_tiff_outputs_keep_the_pixel_size(jaxtex, model, scene):
    tifffile.imwrite("b.tif", scene[0], resolution=(8, 8), imagej=True, metadata={"unit": "nm"})
    jaxtex("segment m.npz b.tif --out o --format tif --overlay --probabilities --uncertainty")
    files = list(Path("o").glob("*.tif"))
    assert len(files) == 4
    for file in files:
        with tifffile.TiffFile(file) as tiff:
            assert (tiff.pages.first.resolution, tiff.imagej_metadata["unit"]) == ((8, 8), "nm")


def test_any_encoding_of_a_picture_gives_its_labels(jaxtex, model, scene):
    Path("in").mkdir()
    for name in ("RGB.png", "RGBA.PNG", "LA.png", "P.png", "CMYK.tif", "RGBA [é] #1.TIF"):
        Image.fromarray(scene[0]).convert(re.match("[A-Z]+", name)[0]).save(f"in/{name}")
    tifffile.imwrite("in/deep.tif", scene[0][None] * np.uint16(257), byteorder=">")
    tifffile.imwrite("in/float.tif", scene[0] / 255)
    for litter in (".DS_Store", "Thumbs.db", "._x.png", "README"):
        Path("in", litter).write_text("litter")
    results = jaxtex("segment m.npz in --out o").out.splitlines()
    assert len(results) == 8
    for result in results:
        assert_array_equal(read_labels(result), model.segment(scene[0]), result)


@pytest.mark.parametrize("shape", [(1, 1), (1, 53), (53, 1), (5, 7)])
def test_tiny_images_give_a_result(jaxtex, model, scene, save, shape):
    save("tiny.png", scene[0][: shape[0], : shape[1]])
    jaxtex("segment m.npz tiny.png --out o --overlay --probabilities")
    assert read_labels("o/tiny.png").shape == shape


@pytest.mark.parametrize(("trained_on", "given"), [(3, 1), (5, 3)])
def test_a_wrong_channel_count_is_refused(refusal, scene, save, trained_on, given):
    channels = np.dstack([np.roll(scene[0], shift, 0) for shift in range(5)])
    fit([channels[..., :trained_on]], [scene[1]], method="lbp").save("m.npz")
    save("a.png", channels[..., :given].squeeze())
    assert re.search(
        f"a.png: .*{trained_on} channels.* {given}", refusal("segment m.npz a.png --out o")
    )


def test_bad_files_are_named_and_the_others_done(jaxtex, model):
    Path("bad.png").write_bytes(Path("a.png").read_bytes()[:200])
    outcome = jaxtex("segment m.npz bad.png gone.png a.png --out o", status=1)
    assert [note.split(": ")[2] for note in outcome.notes[:2]] == ["bad.png", "gone.png"]
    assert sorted(file.name for file in Path("o").iterdir()) == ["a.png", "areas.csv"]


def test_nothing_of_the_users_is_overwritten(jaxtex, model, scene, save):
    for name in ("in/a.png", "in/a.tif", "in/b.png", "in/c.tif"):
        save(name, scene[0])
    before = {file: file.read_bytes() for file in Path("in").iterdir()}
    expected = ["in/a.png.png", "in/a.tif.png", "in/b.png.png", "in/c.png"]
    for _ in range(2):
        assert jaxtex("segment m.npz in --out in --overlay").out.splitlines() == expected
    assert jaxtex("segment m.npz in/a.tif --out in").out == "in/a.tif.png\n"
    assert {file: file.read_bytes() for file in before} == before


def test_the_table_keeps_earlier_rows_and_plain_text(jaxtex, refusal, model, scene, save):
    dataclasses.replace(model, names=("=1+1", '<b>,"\x1b')).save("m.npz")
    save("@b.png", scene[0])
    for image in ("a.png", "@b.png", "a.png"):
        jaxtex("segment m.npz {} --out o", image)
    assert [(row["image"], row["class"]) for row in areas("o")] == [
        (image, name) for image in ("'@b.png", "a.png") for name in ("'=1+1", '<b>,"\x1b')
    ]
    assert r'<b>,"\x1b' in jaxtex("info m.npz").out
    Path("o/areas.csv").write_text("my,own\n")
    assert "areas.csv" in refusal("segment m.npz a.png --out o")
    assert Path("o/areas.csv").read_text() == "my,own\n"


def test_crop_and_region_stay_out_of_the_results(jaxtex, model, scene, save):
    region = np.hypot(*np.mgrid[-48:48, -64:64]) < 40
    save("regions/a_mask.png", region)
    jaxtex("segment m.npz a.png --out o --region regions --crop 40,20,999,50 --probabilities")
    inside = np.zeros_like(region)
    inside[20:70, 40:] = region[20:70, 40:]
    labels = read_labels("o/a.png")
    assert_array_equal(labels > 0, inside)
    assert (labels == scene[1])[inside].mean() > 0.8
    assert_allclose(read_image("o/a_probabilities.tif").sum(-1), inside, atol=1e-5)
    assert sum(int(row["pixels"]) for row in areas("o")) == inside.sum()
    assert sum(float(row["share"]) for row in areas("o")) == pytest.approx(1)


def test_classes_limit_the_choice(jaxtex, refusal, model):
    for wanted in ("grain", "2"):
        jaxtex(f"segment m.npz a.png --out o --classes {wanted}")
        assert (read_labels("o/a.png") == 2).all()
    assert "no class sand" in refusal("segment m.npz a.png --out o --classes sand")


@pytest.mark.parametrize("options", ["", " --uncertainty"])
def test_one_large_image_gets_a_bar_that_fills(jaxtex, model, monkeypatch, options):
    bars = []
    monkeypatch.setattr(console, "_MANY_PIXELS", 96 * 128)
    monkeypatch.setattr(console.tqdm, "__exit__", lambda bar, *_: bars.append((bar.n, bar.total)))
    jaxtex("segment m.npz a.png --out o --memory 1M" + options)
    assert bars == [(96 * 128, 96 * 128)]
