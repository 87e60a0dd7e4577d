from pathlib import Path

import pytest

from jaxtex.cli.destinations import result_stems
from jaxtex.errors import InputError
from jaxtex.io.folders import list_images, pair, texture_files

LITTER = [".DS_Store", "Thumbs.db", "._x.png", "README.md", "__MACOSX/x.png"]


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def paired(images, masks):
    pairs = pair(list(map(Path, images)), list(map(Path, masks)))
    return {str(image): mask and str(mask) for image, mask in pairs.items()}


def test_a_littered_folder_lists_as_a_clean_one(tmp_path):
    names = ["A.PNG", "b #1 [x] (2).Tif", "é.jpeg"]
    touch(tmp_path / "in [1]", names + LITTER)
    assert [file.name for file in list_images(tmp_path / "in [1]")] == names


def test_a_class_is_a_file_or_a_folder(tmp_path):
    touch(tmp_path, ["Bark.0004.png", "sand/1.png", "sand/deep/2.tif", "notes/a.txt", *LITTER])
    found = {name: [f.name for f in files] for name, files in texture_files(tmp_path).items()}
    assert found == {"Bark.0004": ["Bark.0004.png"], "sand": ["1.png", "2.tif"]}


def test_empty_and_missing_folders_are_named(tmp_path):
    for read, folder in (
        (list_images, tmp_path),
        (list_images, tmp_path / "x"),
        (texture_files, tmp_path),
    ):
        with pytest.raises(InputError, match=folder.name):
            read(folder)


@pytest.mark.parametrize(
    ("image", "mask"),
    [("a.jpg", "a.png"), ("a.jpg", "a_mask.png"), ("a.jpg", "a-Labels.TIF"), ("a.tif", "a.tif.png"),
     ("a.1.png", "a.1_scribbles.png"), ("a.ome.tif", "a_mask.png"), ("\u00e9.png", "e\u0301.png")],
)  # fmt: skip
def test_masks_pair_by_stem(image, mask):
    masks = [f"m/{mask}", "m/a1.png", "m/a_2_mask.png"]
    assert paired([image, "b.png"], masks) == {image: f"m/{mask}", "b.png": None}


def test_images_and_masks_may_share_a_folder():
    files = ["a.png", "a_mask.png", "b.png"]
    assert paired(files, files) == {"a.png": "a_mask.png", "b.png": None}


@pytest.mark.parametrize(
    ("images", "masks"),
    [(["a.png"], ["a_mask.png", "a_labels.png"]), (["a.png", "a.tif"], ["m/a.png"]),
     (["a.png", "a.tif"], ["a.png", "a.tif"])],
)  # fmt: skip
def test_an_ambiguous_pairing_is_refused(images, masks):
    with pytest.raises(InputError, match=r"a\.(png|tif): "):
        paired(images, masks)


def test_no_two_results_share_a_name(tmp_path):
    names = ["a.png", "A.tif", "b.png", "b_overlay.png", "x/c.png", "y/c.png", "z/y/c.png", "d.jpg"]
    stems = result_stems([Path(name) for name in names], tmp_path, [".png", "_overlay.png"])
    assert list(stems.values()) == [
        "a.png", "A.tif", "b", "b_overlay.png", "x_c.png", "y_c.png", "y_c.png_2", "d"
    ]  # fmt: skip
