import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from jaxtex.cli import main, segment, train
from jaxtex.data.synthetic import synthetic_textures
from jaxtex.model.fitting import fit


class Outcome(NamedTuple):
    status: int
    out: str
    notes: list[str]


@pytest.fixture
def jaxtex(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in `tmp_path`. `{}` stands for a further argument."""
    monkeypatch.chdir(tmp_path)
    for command in (segment, train):  # The cache is global, and would outlive the test.
        monkeypatch.setattr(command, "keep_compilations", lambda: None)

    def run(line, *arguments, status=0):
        further = iter(arguments)
        got = main([str(next(further)) if word == "{}" else word for word in line.split()])
        out, err = capsys.readouterr()
        assert got == status, err
        return Outcome(got, out, [line for line in err.splitlines() if line.startswith("jaxtex")])

    return run


@pytest.fixture
def refusal(jaxtex):
    """Runs a command line that must fail, and returns its one line of complaint."""

    def run(line, *arguments):
        (complaint,) = jaxtex(line, *arguments, status=1).notes
        return complaint

    return run


@pytest.fixture
def spawn(tmp_path, tmp_path_factory):
    """Starts a command line as a process, after running the Python code `first`."""
    processes = []
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path_factory.getbasetemp() / "cache")}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)

    def start(line, first="", **variables):
        code = f"{first}\nimport runpy\nrunpy.run_module('jaxtex', run_name='__main__')"
        command = [sys.executable, "-c", code, *line.split()]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(
            subprocess.Popen(command, cwd=tmp_path, env=environment | variables, **pipes)
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def scene():
    """A 96x128 image of two textures, side by side, and its mask of 1s and 2s."""
    textures = synthetic_textures(128)
    image = np.hstack([textures["clouds"][:96, :64], textures["grain"][:96, :64]])
    return image, np.ones_like(image) + (np.arange(128) >= 64)


@pytest.fixture
def save(tmp_path):
    """Saves an array under `tmp_path` with Pillow."""

    def write(name, values, **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).save(tmp_path / name, **options)

    return write


@pytest.fixture
def model(tmp_path, scene, save):
    """A model of the scene. It is saved as m.npz, beside the scene as a.png and mask.png."""
    save("a.png", scene[0])
    save("mask.png", scene[1])
    trained = fit([scene[0]], [scene[1]], method="lbp", names={1: "clouds", 2: "grain"})
    trained.save(tmp_path / "m.npz")
    return trained
