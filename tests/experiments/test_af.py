import json
import re
import shutil

import numpy as np
import pytest
from ml_collections import ConfigDict
from PIL import Image
from scipy import io

import jaxtex
from configs import af_all_classes, af_paper
from configs import af_speed as speed_config
from configs import large_images as large_config
from experiments import af_paper as whole_paper
from experiments import af_speed, af_table, large_images
from experiments.common import report, runner
from experiments.datasets.vistex import TextureSet
from experiments.papers.af import filters, natural, noise
from experiments.papers.af.scores import hits, near_boundaries
from experiments.papers.af.table import FIXED


@pytest.fixture(scope="module")
def vistex(tmp_path_factory):
    """Made textures in the layout of a built VisTex."""
    root = tmp_path_factory.mktemp("data")
    for name, texture in jaxtex.synthetic_textures(64).items():
        folder = root / "VisTex" / "Images" / "Reference" / name
        folder.mkdir(parents=True)
        Image.fromarray(texture).convert("RGB").save(folder / f"{name}.0000.ppm")
    return str(root)


def cells(path):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in path.read_text().splitlines()[2:]
    ]


def assert_the_table_agrees_with_the_search(workdir):
    table, stages = cells(workdir / "table1.md"), cells(workdir / "stages.md")
    assert [row[0] for row in table] == [*FIXED, "AF LH"]
    assert float(table[-1][3]) == pytest.approx(float(stages[-1][3]), abs=0.1)


def write_photos(folder):
    """Three made textures side by side, in the layout of BSDS500."""
    truth = np.broadcast_to(np.arange(64, dtype=np.uint16) // 22 + 1, (64, 64))
    textures = jaxtex.synthetic_textures(64)
    image = np.choose(truth - 1, [textures[name] for name in ("clouds", "grain", "weave")])
    people = np.array([[{"Segmentation": ids} for ids in (truth * 0, truth * 0, truth)]])
    for part in ("images", "groundTruth"):
        (folder / part / "val").mkdir(parents=True)
    for number in natural.PHOTOS.values():
        Image.fromarray(image).convert("RGB").save(folder / f"images/val/{number}.jpg", quality=95)
        io.savemat(folder / f"groundTruth/val/{number}.mat", {"groundTruth": people})
    return str(folder)


def test_the_whole_paper_is_reported_and_resumes(vistex, tmp_path, monkeypatch):
    config = af_paper.get_config("quick")
    config.update(data=vistex, bsds=write_photos(tmp_path / "BSR"), banks=("LH",), patch=16)
    whole_paper.main(config, tmp_path)
    report = (tmp_path / "report.md").read_text()
    figures = re.findall(r"!\[.*\]\((.*)\)", report)
    assert [file[:7] for file in figures] == [f"figure{n}" for n in range(1, 8)]
    assert all((tmp_path / file).exists() for file in figures)
    assert_the_table_agrees_with_the_search(tmp_path)
    table = {row[0]: row[4] for row in cells(tmp_path / "table1.md")}
    for name, clean, noisy in cells(tmp_path / "noise.md"):
        assert clean.strip("†") == table[name] != noisy.strip("†")
    assert all(float(row[1]) > 60 for row in cells(tmp_path / "natural-samples.md"))

    data, sweep = TextureSet.read(vistex, 5), json.loads((tmp_path / "highpass.json").read_text())
    operators = [jaxtex.Operator(), jaxtex.Operator(highpass=sweep["sizes"][1])]
    for key, used in ("added", operators), ("alone", operators[1:]):
        model = jaxtex.fit_textures(data.samples(), "af", operators=used, window=config.window)
        right = hits(config, model, data.search_mosaics(config.mosaics))
        assert sweep[key][1] == pytest.approx(100 * right.mean(), abs=0.1)

    for module, name in (jaxtex, "greedy_search"), (filters, "Scorer"), (noise, "noisy"):
        monkeypatch.setattr(module, name, None)
    monkeypatch.setattr("experiments.common.report.write_figure", lambda *_: None)
    (tmp_path / "report.md").unlink()
    whole_paper.main(config, tmp_path)
    assert (tmp_path / "report.md").read_text() == report


def test_the_table_alone_with_all_classes(vistex, tmp_path):
    config = af_all_classes.get_config("quick")
    config.update(data=vistex, banks=("LH",))
    af_table.main(config, tmp_path)
    assert_the_table_agrees_with_the_search(tmp_path)


def test_noise_is_a_share_of_the_range_and_does_not_wrap():
    images = np.uint8([128, 255])[:, None, None] * np.ones((100, 100), np.uint8)
    grey, white = noise.noisy(images, 0.1, seed=0)
    assert (grey.mean(), grey.std()) == pytest.approx((128, 25.5), abs=0.6)
    assert white.min() > 128
    np.testing.assert_array_equal(noise.noisy(images, 0, seed=0), images)


@pytest.mark.parametrize(
    ("side", "expected"), [(4, np.s_[3:7, 23:27]), (10, np.s_[:10, 20:]), (48, np.s_[:10, 20:])]
)
def test_a_patch_is_the_deepest_square_that_fits(side, expected):
    region, square = np.zeros((2, 12, 30), bool)
    region[:5] = region[:10, 20:] = square[expected] = True
    np.testing.assert_array_equal(natural.deepest_square(region, side), square)


def test_photos_are_scored_outside_the_patches_and_near_boundaries():
    truth = np.repeat([[1, 2]], 20, axis=1)
    near = near_boundaries(truth)
    assert np.flatnonzero(near).tolist() == list(range(12, 28))
    photo = natural.Photo(None, truth, patches=truth * (np.arange(40) < 8))
    assert photo.accuracy(np.ones_like(truth)) == 100 * 12 / 32
    assert photo.accuracy(np.ones_like(truth), near) == 50


def test_the_speed_benchmark_runs(vistex, tmp_path):
    config = speed_config.get_config("quick")
    config.data = vistex
    af_speed.main(config, tmp_path)
    jobs = [row[0].split()[0].strip(",") for row in cells(tmp_path / "speed.md")]
    assert jobs == ["search"] * 2 + [r"lbp\_riu2"] * 2 + ["segment"]
    _, screened, exhaustive = cells(tmp_path / "screening.md")[0]
    assert float(screened) == pytest.approx(float(exhaustive), abs=1)


def test_the_large_image_benchmark_finds_exact_tiles(vistex, tmp_path):
    config = large_config.get_config("quick")
    config.update(data=vistex, memories=(2**16,))
    large_images.main(config, tmp_path)
    assert cells(tmp_path / "tiles.md")[0][1] == "100.000"


def test_a_missing_or_partial_data_set_says_what_to_do(vistex, tmp_path):
    unbuilt = shutil.copytree(vistex, tmp_path / "unbuilt")
    (unbuilt / "VisTex/Images/Reference/link.ppm").symlink_to("gone.ppm")
    (tmp_path / "empty").mkdir()
    for folder, count in (vistex, 30), (unbuilt, 7), (tmp_path / "empty", 5), (tmp_path / "no", 5):
        with pytest.raises(jaxtex.InputError, match="to get VisTex, unpack"):
            TextureSet.read(folder, count)


def test_a_work_folder_refuses_another_config(tmp_path):
    runner.record(ConfigDict({"seed": 0}), tmp_path)
    runner.step(tmp_path / "result.json", lambda: 1)
    runner.record(ConfigDict({"seed": 0}), tmp_path)
    with pytest.raises(jaxtex.InputError, match="another config"):
        runner.record(ConfigDict({"seed": 1}), tmp_path)


def test_runs_that_only_pick_other_steps_share_a_work_folder(tmp_path):
    runner.record(ConfigDict({"seed": 0, "tasks": ("a",)}), tmp_path, picks=["tasks"])
    runner.step(tmp_path / "a.json", lambda: 1)
    runner.record(ConfigDict({"seed": 0, "tasks": ("b",)}), tmp_path, picks=["tasks"])
    with pytest.raises(jaxtex.InputError, match="another config"):
        runner.record(ConfigDict({"seed": 1, "tasks": ("b",)}), tmp_path, picks=["tasks"])


def test_names_stay_text_in_tables(tmp_path):
    report.write_table(tmp_path / "t.md", ["class"], [["$x$ | <b>"], [np.int64(3)]])
    assert (tmp_path / "t.md").read_text().splitlines()[2:] == [r"| \$x\$ \| \<b\> |", "| 3 |"]
