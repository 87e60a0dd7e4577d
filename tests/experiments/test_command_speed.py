import sys

import pytest

from configs.command_speed import get_config
from experiments.command_speed import main


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_quick_config_measures_a_real_process(tmp_path):
    main(get_config("quick"), tmp_path)
    row = (tmp_path / "speed.md").read_text().splitlines()[-1].split("|")
    assert row[1].strip() == "one 512x512 image"
    assert 0.05 < float(row[4]) < 4
