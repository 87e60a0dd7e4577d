import json

import pytest

from configs import accelerator as accelerator_config
from configs import lstm_speed as lstm_config
from experiments import accelerator
from experiments.benchmarks import devices, lstm_timings


def test_the_command_compares_the_forms_and_fails_if_they_disagree(tmp_path, monkeypatch):
    config, calls = accelerator_config.get_config("quick"), []
    monkeypatch.setattr(lstm_timings, "run", lambda *arguments: calls.append(arguments))
    accelerator.main(config, tmp_path)
    af, search, speeds = (
        json.loads((tmp_path / f"{name}.json").read_text())
        for name in ("check-af", "check-search", "af-speed")
    )
    assert min(float(af[1]), float(search[1])) > 40
    assert (af[-1], search[-2]) == ("met", "100.000")
    assert [row[-1] == "met" for row in speeds] == [float(r[2]) <= float(r[3]) for r in speeds]
    assert calls == [(lstm_config.get_config("quick"), tmp_path / "lstm")]

    (tmp_path / "check-af.json").unlink()
    monkeypatch.setattr(devices, "AGREEMENT", 101)
    with pytest.raises(SystemExit, match=r"disagree on af$"):
        accelerator.main(config, tmp_path)
