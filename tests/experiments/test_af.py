import json

import numpy as np
import pytest
from ml_collections import ConfigDict
from PIL import Image

import jaxtex
from configs import accuracy as accuracy_config
from configs import af_all_classes, af_paper
from configs import af_plus_speed as plus_config
from configs import af_speed as speed_config
from configs import large_images as large_config
from experiments import accuracy, af_plus_speed, af_speed, af_table, large_images, runner
from jaxtex.data.vistex import TextureSet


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


@pytest.mark.parametrize("protocol", [af_paper, af_all_classes])
def test_the_table_agrees_with_the_search_and_resumes(protocol, vistex, tmp_path, monkeypatch):
    config = protocol.get_config("quick")
    config.update(data=vistex, banks=("LH",))
    af_table.main(config, tmp_path)
    table, stages = cells(tmp_path / "table1.md"), cells(tmp_path / "stages.md")
    assert [row[0] for row in table] == [*af_table.FIXED, "AF LH"]
    assert float(table[-1][1]) == pytest.approx(float(stages[-1][3]), abs=0.1)
    assert (tmp_path / "figure4.png").exists()

    monkeypatch.setattr(jaxtex, "greedy_search", None)
    (tmp_path / "table1.md").unlink()
    af_table.main(config, tmp_path)
    assert cells(tmp_path / "table1.md") == table


def test_the_speed_benchmark_runs(vistex, tmp_path):
    config = speed_config.get_config("quick")
    config.data = vistex
    af_speed.main(config, tmp_path)
    jobs = [row[0].split()[0].strip(",") for row in cells(tmp_path / "speed.md")]
    assert jobs == ["search"] * 2 + [r"lbp\_riu2"] * 2 + ["segment"]
    _, screened, exhaustive = cells(tmp_path / "screening.md")[0]
    assert float(screened) == pytest.approx(float(exhaustive), abs=1)


def test_the_accuracy_benchmark_beats_chance(shared, tmp_path):
    config = accuracy_config.get_config("quick")
    config.update(vistex=str(shared / "data/vistex"), kth=str(shared / "data/KTH-TIPS2-a"))
    accuracy.main(config, tmp_path)
    scores = json.loads((tmp_path / "vistex-grey" / "lbp.json").read_text())
    assert scores["grey VisTex quadrants"][0] > 0.5
    assert len(cells(tmp_path / "accuracy.md")) == 3


def test_the_scribble_loop_recompiles_nothing(shared, tmp_path):
    config = plus_config.get_config("quick")
    config.update(vistex=str(shared / "data/vistex"), labelled=str(shared / "data/labelled"))
    af_plus_speed.main(config, tmp_path)
    assert "(0 recompilations)" in cells(tmp_path / "speed.md")[0][0]


def test_the_large_image_benchmark_finds_exact_tiles(vistex, tmp_path):
    config = large_config.get_config("quick")
    config.update(data=vistex, memories=(2**16,))
    large_images.main(config, tmp_path)
    assert cells(tmp_path / "tiles.md")[0][1] == "100.000"


def test_a_missing_or_partial_data_set_says_what_to_do(vistex, tmp_path):
    for folder in (vistex, tmp_path / "nowhere"):
        with pytest.raises(jaxtex.InputError, match="how to get VisTex"):
            TextureSet.read(folder)


def test_a_work_folder_refuses_another_config(tmp_path):
    runner.record(ConfigDict({"seed": 0}), tmp_path)
    runner.step(tmp_path / "result.json", lambda: 1)
    runner.record(ConfigDict({"seed": 0}), tmp_path)
    with pytest.raises(jaxtex.InputError, match="another config"):
        runner.record(ConfigDict({"seed": 1}), tmp_path)


def test_names_stay_text_in_tables(tmp_path):
    runner.write_table(tmp_path / "t.md", ["class"], [["$x$ | <b>"], [np.int64(3)]])
    assert (tmp_path / "t.md").read_text().splitlines()[2:] == [r"| \$x\$ \| \<b\> |", "| 3 |"]
