import shutil

import numpy as np
import pytest

from experiments.datasets import bsds
from jaxtex.errors import InputError


@pytest.mark.parametrize("number", [299091, 163085])
def test_the_third_person_saw_three_regions(shared, number):
    image, regions = bsds.read(shared / "data/bsds", number, 2)
    assert image.shape == (*regions.shape, 3)
    assert np.unique(regions).tolist() == [1, 2, 3]


def test_missing_or_damaged_files_say_what_to_do(shared, tmp_path):
    with pytest.raises(InputError, match=r"has no 299091\.jpg; unpack http"):
        bsds.read(tmp_path / "nowhere", 299091, 2)
    shutil.copy(shared / "data/bsds/299091.jpg", tmp_path)
    with pytest.raises(InputError, match=r"has no 299091\.mat; unpack http"):
        bsds.read(tmp_path, 299091, 2)
    for size in (0, 50, 1000):
        (tmp_path / "299091.mat").write_bytes((shared / "data/bsds/299091.mat").read_bytes()[:size])
        with pytest.raises(InputError, match=r"cannot read image 299091 .*; unpack http"):
            bsds.read(tmp_path, 299091, 2)
