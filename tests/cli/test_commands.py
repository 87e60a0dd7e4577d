import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxtex.cli import main
from jaxtex.data.synthetic import synthetic_textures


def accuracy_in(text):
    return float(re.search(r"^accuracy: ([\d.]+)%", text, re.M)[1])


def test_help_imports_nothing_heavy(spawn):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    words = spawn("train --help", report).communicate()[0].split()
    assert "--scribbles" in words
    assert not {"jax", "numpy"} & set(words)


@pytest.mark.parametrize("line", ["", "train --out m", "segment m a --out o --memory 5"])
def test_a_usage_error_is_one_line(capsys, line):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert capsys.readouterr().err.count("\n") == 1


def test_the_demo_prints_commands_that_repeat_it(jaxtex):
    out = jaxtex("demo --method lbp --window 31 --out {}", "my demo").out
    assert accuracy_in(out) > 80
    assert Image.open("my demo/demo.png").width > 1000
    Path("my demo/demo.npz").unlink()
    for line in out.splitlines()[-3:]:
        words = shlex.split(line)[1:]
        by_hand = jaxtex("{} " * len(words), *words).out
    assert accuracy_in(by_hand) == accuracy_in(out)


def test_the_demo_takes_unequal_textures_and_replaces_only_its_own_files(jaxtex, refusal, save):
    textures = synthetic_textures(128)
    save("t/=1+1.png", textures["grain"][:90, :70])
    save("t/$x$/1.tif", textures["clouds"] * np.uint16(257))
    save("t/$x$/2.png", textures["clouds"][:50])
    save("t/<b>.png", np.dstack([textures["weave"], textures["weave"], textures["weave"] // 2]))
    assert accuracy_in(jaxtex("demo --method lbp --textures t --out d").out) > 80
    Path("t/=1+1.png").unlink()
    assert "=1+1" not in jaxtex("demo --method lbp --textures t --out d").out
    save("d/truth.png", textures["grain"])
    assert "truth.png: not from an earlier demo" in refusal("demo --out d")
    assert "among its textures" in refusal("demo --textures d/samples --out d")


def test_info_describes_a_model_and_refuses_other_files(jaxtex, refusal, model):
    assert re.search(r"method: lbp\n.*\n2 +grain", jaxtex("info m.npz").out, re.S)
    assert "a.png" in refusal("info a.png")
    assert "missing.npz" in refusal("info missing.npz")


def test_evaluate_pools_a_folder(jaxtex, save):
    for name, values in {
        "p/a.png": [[1, 1, 2, 2]], "t/a_mask.png": [[1, 2, 2, 0]], "p/a_overlay.png": [[9]],
        "p/b.png": [[1, 1]], "t/b.tif": [[1, 1]], "t/c.png": [[1]],
    }.items():  # fmt: skip
        save(name, np.uint8(values))
    outcome = jaxtex("evaluate p t --ignore 0 --json")
    scores = json.loads(outcome.out)
    assert (scores["accuracy"], scores["iou"]) == (4 / 5, {"1": 3 / 4, "2": 1 / 2})
    assert outcome.notes == ["jaxtex: files without a partner are not scored: 1, such as t/c.png"]
    assert accuracy_in(jaxtex("evaluate p/a.png t/a_mask.png --crop 0,0,2,1").out) == 50


def test_evaluate_refuses_what_it_cannot_compare(refusal, save):
    save("p/a.png", np.ones((2, 3), np.uint8))
    save("t/b.png", np.ones((3, 3), np.uint8))
    assert "same name" in refusal("evaluate p t")
    assert re.search("a.png.*3x2.*b.png.*3x3", refusal("evaluate p/a.png t/b.png"))
    assert "no pixel" in refusal("evaluate t/b.png t/b.png --ignore 1")
