import json
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from jaxtex.io.images import read_image
from jaxtex.io.labels import read_labels
from jaxtex.model.model import load

TRAIN = "train --method lbp --out m.npz "


def strokes(mask):
    return mask * (np.arange(len(mask)) % 10 == 0)[:, None]


@pytest.mark.parametrize(
    ("ids", "dtype"),
    [((85, 255), "float64"), ((0, 170), "int32"), ((7, 300), "uint16"), ((-1, 70_000), "int32")],
)
def test_ids_go_in_and_come_out(jaxtex, scene, save, ids, dtype):
    save("a.png", scene[0])
    mask = np.array(ids)[scene[1] - 1]
    tifffile.imwrite("mask.tif", mask.astype(dtype))
    jaxtex(TRAIN + "--images a.png --masks mask.tif")
    result = jaxtex("segment m.npz a.png --out o").out.strip()
    assert (read_labels(result) == mask).mean() > 0.9


@pytest.mark.parametrize("layer", [False, True])
def test_colours_go_in_and_come_out(jaxtex, scene, save, layer):
    colours = np.uint8([[0, 0, 0], [255, 128, 0]])[scene[1] - 1]
    save("a.png", scene[0])
    save("truth.png", colours)
    save("layer.png", np.dstack([colours, strokes(np.full_like(scene[1], 255))]))
    labels = "--scribbles layer.png" if layer else "--masks truth.png"
    assert "#ff8000  rust" in jaxtex(TRAIN + f"--images a.png {labels} --name #ff8000=rust").out
    jaxtex("segment m.npz a.png --out o")
    assert (np.array(Image.open("o/a.png")) == colours).all(-1).mean() > 0.9
    assert json.loads(jaxtex("evaluate o/a.png truth.png --json").out)["accuracy"] > 0.9


def test_scribbles_for_only_some_images(jaxtex, refusal, scene, save):
    for name in ("a.png", "b.png", "c.png"):
        save(f"in/{name}", scene[0])
    save("in/b_scribbles.png", strokes(scene[1]))
    out = jaxtex(TRAIN + "--images in --scribbles in").out
    assert "1 of 3 images" in out
    assert re.search(r"^1 +1 +50\.0%", out, re.M)
    assert "in/a.png: it has no mask" in refusal(TRAIN + "--images in --masks in")


def test_scribbles_passed_as_masks_get_a_pointer(jaxtex, scene, save):
    save("a.png", scene[0])
    save("s.png", strokes(scene[1]))
    outcome = jaxtex(TRAIN + "--images a.png --masks s.png")
    assert "--scribbles" in outcome.notes[0]
    assert re.search(r"^0 +0 +89\.6%", outcome.out, re.M)
    assert not jaxtex(TRAIN + "--images a.png --masks s.png --ignore 0").notes
    assert load("m.npz").ids == (1, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--images a.png --masks small.png", "a.png: .*128x96.*small.png is 128x9"),
        ("--images a.png --masks one.png", "one.png: .*two classes"),
        ("--images nan.tif --masks mask.png", "nan.tif.*NaN"),
        ("--images a.png --masks mask.jpg", "mask.jpg: JPEG"),
        ("--images mask.png --masks a.png", "a.png: .*painted over"),
        ("--images a.png --masks absent.png", "absent.png: no such file"),
        ("--images a.png", "--scribbles or --masks"),
        ("--textures . --masks mask.png", "--masks goes with --images"),
        ("--images a.png --masks mask.png --out a.png", "a.png: --out is the model file"),
        ("--images a.png --masks mask.png --out a.png/m.npz", "cannot write"),
        ("--images a.png --masks mask.png --steps 5", "no setting 'steps'"),
        ("--images a.png --masks mask.png --set window=wide", "window.*'wide'"),
        ("--textures . --method af-plus --set smoothing=much", "smoothing takes a number"),
        ("--textures absent --method mdlstm --set hidden=0", "hidden must be"),  # Before any file.
        ("--textures . --set method=af", "no setting 'method'"),
        ("--images a.png --masks mask.png --name 3=x", "no class 3"),
        ("--images a.png --masks mask.png --crop 200,0,5,5", "a.png: the crop lies outside"),
    ],
)
def test_refusals_name_the_file_and_the_cause(refusal, scene, save, options, cause):
    image, mask = scene
    files = {"a.png": image, "mask.png": mask, "mask.jpg": mask, "small.png": mask[:9]}
    files |= {"one.png": 0 * mask, "nan.tif": np.where(image > 200, np.float32("nan"), image)}
    for name, values in files.items():
        save(name, values)
    assert re.search(cause, refusal(TRAIN + options))
    assert not Path("m.npz").exists()


def test_names_and_settings_reach_the_model(jaxtex, model):
    Path("names.txt").write_bytes("\ufeffnothing\r\nnuage é\r\ngrain\r\n".encode())
    jaxtex(TRAIN + "--images a.png --masks mask.png --names names.txt --name 2==1+1 --window 11")
    assert load("m.npz").names == ("nuage é", "=1+1")
    assert load("m.npz").summary()["window"].startswith("11")


@pytest.mark.parametrize("area", ["--crop 0,0,999,96", "--region region.png"])
def test_a_data_bar_stays_out_of_training(jaxtex, model, scene, save, area):
    bar = [(0, 20), (0, 0)]
    save("bar.png", np.pad(scene[0], bar, constant_values=255))
    save("mask.png", np.pad(scene[1], bar, constant_values=3))
    save("region.png", np.pad(scene[1], bar))
    jaxtex(TRAIN + f"--images bar.png --masks mask.png {area}")
    np.testing.assert_array_equal(
        load("m.npz").probabilities(scene[0]), model.probabilities(scene[0])
    )


@pytest.mark.parametrize(
    ("folder", "images", "kind", "labels", "ids"),
    [
        ("food", "image.png", "scribbles", "scribbles.png", (1, 49, 67, 91)),
        ("alloy", "image.tif", "scribbles", "scribbles.tif", (85, 170, 255)),
        ("coating", "train", "masks", "train_annot", (0, 1, 2)),
        ("apoc", "blobs.tif", "scribbles", "annotations_3class.tif", (1, 2, 3)),
        ("apoc", "maize_clsm.tif", "scribbles", "maize_clsm_annotation.tif", (1, 2)),
        ("apoc", "folder/images", "scribbles", "folder/masks", (1, 2)),
        ("labelme", "JPEGImages", "masks", "SegmentationClass", (0, 6, 7)),
    ],
)
def test_every_shared_set_works_as_it_is(jaxtex, shared, folder, images, kind, labels, ids):
    root = shared / "data/labelled" / folder
    jaxtex(TRAIN + f"--images {{}} --{kind} {{}}", root / images, root / labels)
    assert load("m.npz").ids == ids
    jaxtex("segment m.npz {} --out o", root / images)
    predicted = "o" if (root / images).is_dir() else f"o/{Path(images).stem}.png"
    ignore = " --ignore 0" * (kind == "scribbles")
    scores = json.loads(jaxtex("evaluate --json {} {}" + ignore, predicted, root / labels).out)
    assert tuple(scores["ids"]) == ids
    assert scores["images"] == (4 if images == "folder/images" else 1)


def test_a_dim_16_bit_file_does_as_well_as_its_8_bit_twin(jaxtex, shared, save):
    file = shared / "data/labelled/nuclei/img2d.tif"
    image = read_image(file)
    save("twin/img2d.png", image.astype(np.uint8))
    save("mask.png", np.uint8(image > 50))
    for source, out in (file, "deep"), ("twin/img2d.png", "flat"):
        jaxtex(TRAIN + "--images {} --masks mask.png", source)
        jaxtex("segment m.npz {} --out {}", source, out)
    assert (read_labels("deep/img2d.png") == read_labels("flat/img2d.png")).mean() > 0.999


def test_an_8_bit_model_segments_the_16_bit_file(jaxtex, shared):
    alloy = shared / "data/labelled/alloy"
    jaxtex(TRAIN + "--images {} --scribbles {}", alloy / "image.tif", alloy / "scribbles.tif")
    jaxtex("segment m.npz {} {} --out o", alloy / "image.tif", alloy / "image-16bit.tif")
    assert (read_labels("o/image.png") == read_labels("o/image-16bit.png")).mean() >= 0.98
