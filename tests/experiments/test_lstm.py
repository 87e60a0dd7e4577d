import itertools
import re
import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import configs.lstm
import configs.lstm_paper
import configs.lstm_speed
import configs.lstm_sweep
from experiments import blob_export, lstm, lstm_paper, lstm_speed, lstm_sweep
from experiments.papers.lstm import sections
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.recipes import Recipe


def on_noise(config, folder):
    for seed, sample in itertools.product(range(2), "ab"):
        (folder / str(seed) / sample).mkdir(parents=True)
        pixels = np.random.default_rng(seed).integers(100 + 100 * seed, size=(60, 60, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{seed}/{sample}/0.png")
    config.update(data=str(folder), kth=False)
    return config


def first_column(path):
    return [line.split(" | ")[0][2:] for line in path.read_text().splitlines()[2:]]


def test_a_run_writes_its_table_and_figures(tmp_path):
    config = on_noise(configs.lstm.get_config("quick,fresh"), tmp_path / "data")
    config.flips = True
    lstm.main(config, tmp_path)
    assert first_column(tmp_path / "table.md") == ["constant prediction", "h = 3"]
    assert {path.name for path in tmp_path.glob("*.png")} == {"curves.png", "examples.png"}


def test_the_sweep_has_a_row_for_each_size(tmp_path):
    lstm_sweep.main(on_noise(configs.lstm_sweep.get_config("quick"), tmp_path / "data"), tmp_path)
    assert first_column(tmp_path / "table.md") == ["constant prediction", "h = 2", "h = 3"]


def test_the_papers_report_has_every_row_and_figure_and_resumes(tmp_path, monkeypatch):
    config = on_noise(configs.lstm_paper.get_config("quick"), tmp_path / "data")
    lstm_paper.main(config, tmp_path)
    assert first_column(tmp_path / "table1.md") == [
        "constant prediction",
        "grey Haralick",
        "colour Haralick",
        "GMM-HMRF, K = 2",
        "h = 3",
        "the paper's recipe",
    ]
    text = (tmp_path / "report.md").read_text()
    for name in "figure1.png", "figure2.png", "figure3.png", "curves.png":
        assert f"]({name})" in text
        assert Image.open(tmp_path / name).width > 500
    assert "| 49.34 |" in text
    assert '"seed": 0' in text
    for name in "jaxtex.fit", "jaxtex.gmm_hmrf", "jaxtex.mdlstm.training.Trainer.step":
        monkeypatch.setattr(name, None)
    monkeypatch.setattr("experiments.common.report.write_figure", lambda *_: None)
    lstm_paper.main(config, tmp_path)
    assert (tmp_path / "report.md").read_text() == text


def test_data_without_physical_samples_skips_that_split_and_says_why(tmp_path):
    config = on_noise(configs.lstm_paper.get_config("quick"), tmp_path / "data")
    shutil.rmtree(tmp_path / "data/1/b")
    *_, note = sections.unseen_sample(config, tmp_path)
    assert re.fullmatch("Not run: .* needs two or more subfolders in 1.", note)


def test_the_export_writes_every_part(tmp_path):
    blob_export.main(on_noise(configs.lstm.get_config("quick"), tmp_path / "data"), tmp_path)
    assert len(list(tmp_path.glob("*/masks/*.png"))) == 16 + 4 + 4


def test_the_benchmark_times_both_jobs(tmp_path):
    lstm_speed.main(configs.lstm_speed.get_config("quick"), tmp_path)
    assert first_column(tmp_path / "speed.md") == ["inference", "training step"]
    assert first_column(tmp_path / "large.md") == ["16x16"]


@pytest.mark.parametrize("variant", sorted(set(configs.lstm.VARIANTS) - {"quick"}))
def test_every_variant_builds_a_small_network_and_a_whole_budget(variant):
    config = configs.lstm.get_config(variant)
    recipe, images = Recipe(**config.recipe), np.zeros((1, 2, 2, 3), "f4")
    params = jax.eval_shape(MDLSTM(**config.network).init, jax.random.key(0), images)
    assert sum(part.size for part in jax.tree.leaves(params)) < 490_000
    assert recipe.steps * recipe.batch == (128_000 if variant == "long" else 16_000)
