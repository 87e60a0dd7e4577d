"""The method and the code map of docs/extending.md, as a package outside jaxtex."""

import importlib
import re
import shlex
import sys
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import jaxtex
from jaxtex import cli
from jaxtex.cli import segment, train
from jaxtex.data.mosaics import quadrant_mosaics

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
MODULES = dict(re.findall(r"as `(\w+)\.py`:\n\n```python\n(.*?)```", PAGE, re.S))
PROJECT = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.S)[1])["project"]

TEXTURES = dict(list(jaxtex.synthetic_textures(64).items())[1:5])
UNSEEN = jaxtex.synthetic_textures(64, seed=1)
(IMAGE,), (INDICES,) = quadrant_mosaics(np.stack([UNSEEN[name] for name in TEXTURES]), 1)
TRUTH = INDICES + 1


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Lays out the page's files as pip would, in a folder on the path. Returns its entry points."""
    site = tmp_path / "site"
    info = site / "my_textures-1.0.dist-info"
    info.mkdir(parents=True)
    for name, code in MODULES.items():
        (site / f"{name}.py").write_text(code)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {PROJECT['name']}\nVersion: 1\n")
    lines = []
    for group, entries in PROJECT["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(site)
    yield info / "entry_points.txt"
    for name in MODULES:
        sys.modules.pop(name, None)


@pytest.fixture(autouse=True)
def _in_a_folder_of_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (segment, train):  # The cache is global, and would outlive the test.
        monkeypatch.setattr(command, "keep_compilations", lambda: None)
    files = {f"textures/{name}.png": texture for name, texture in TEXTURES.items()}
    for name, values in (files | {"photos/a.png": IMAGE}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(values).save(name)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_method_takes_under_40_lines():
    assert len(MODULES["my_method"].splitlines()) < 40


def test_a_class_added_to_methods_fits_tiles_exactly_and_saves(package, monkeypatch):
    package.unlink()
    monkeypatch.setitem(jaxtex.METHODS, "mine", importlib.import_module("my_method").Roughness)
    model = jaxtex.fit_textures(TEXTURES, "mine")
    assert jaxtex.accuracy(model.segment(IMAGE), TRUTH) > 0.8

    whole = jax.jit(model.segmenter.costs)(IMAGE)
    assert len(list(model.label_tiles(IMAGE, memory=2**20))) == 4
    np.testing.assert_array_equal(model.segment(IMAGE, memory=2**20), whole.argmin(-1) + 1)
    shares = model.probabilities(IMAGE, memory=2**20)
    np.testing.assert_allclose(shares, jax.nn.softmax(-whole), atol=1e-5)
    assert set(np.unique(model.segment(IMAGE, [2, "spots"], 2**20))) == {2, 4}

    model.save("mine.npz")
    np.testing.assert_array_equal(
        jaxtex.load("mine.npz").probabilities(IMAGE, memory=2**20), shares
    )


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("roughness", "there is no method 'roughness'"),
        ("slopes", "no installed package has 'slopes'"),
    ],
)
def test_the_commands_find_a_plug_in_while_it_is_installed(package, capsys, name, complaint):
    lines = re.findall(rf"^jaxtex (.*\b{name}\.npz.*)", PAGE, re.M)
    commands = [shlex.split(line) for line in lines]
    assert [words[0] for words in commands] == ["train", "segment", "info"]
    for words in commands:
        capsys.readouterr()
        assert cli.main(words) == 0
    assert name in capsys.readouterr().out
    assert jaxtex.accuracy(jaxtex.read_labels(f"by-{name}/a.png"), TRUTH) > 0.8

    package.unlink()
    for words in commands[1:]:
        assert cli.main(words) == 1
        [line] = capsys.readouterr().err.splitlines()
        assert re.search(f"{name}.npz: {complaint}.* install the", line)


def test_a_model_names_its_code_map_as_the_entry_point_does(package):
    edit(package, "slopes =", "gradients =")
    model = jaxtex.fit_textures(TEXTURES, "af", code_map="gradients", stages=3)
    assert "gradients" in model.summary()["operators"]
    model.save("model.npz")
    assert jaxtex.load("model.npz").segmenter.operators == model.segmenter.operators


def test_training_with_a_missing_code_map_says_so_in_one_line(capsys):
    line = "train --textures textures --out model.npz --method af --set code_map=slopes"
    assert cli.main(line.split()) == 1
    assert "no installed package has 'slopes'" in capsys.readouterr().err.splitlines()[-1]
    assert not Path("model.npz").exists()


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        ("my_method:", "gone:", {"method": "roughness"}, "cannot import gone:Roughness"),
        (":Roughness", ":features", {"method": "roughness"}, "not a subclass of"),
        (":SLOPES", ":slope_codes", {"method": "af", "code_map": "slopes"}, "takes a `jaxtex.Code"),
    ],
)
def test_a_wrong_entry_point_is_refused(package, old, new, settings, message):
    edit(package, old, new)
    with pytest.raises(jaxtex.InputError, match=message):
        jaxtex.fit_textures(TEXTURES, **settings)
