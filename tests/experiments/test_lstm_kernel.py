import os

import pytest

import configs.lstm_speed
from experiments.benchmarks import lstm_kernel
from jaxtex.backend import SWITCH


def table(tmp_path):
    """Judges the headline case, in which the kernel is 8 and 4 times as fast as the plain scan."""
    config = configs.lstm_speed.get_config("quick")
    config.cases = (lstm_kernel.HEADLINE,)

    def timings(hidden, batch, on):
        return {"inference": [0.16, 0.02 if on else 0.1], "training step": [0.6, 0.15 if on else 1]}

    lstm_kernel.write_targets(config, tmp_path, timings)
    lines = (tmp_path / "kernel.md").read_text().splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_without_a_hopper_gpu_no_target_is_judged(tmp_path, monkeypatch):
    monkeypatch.setattr(lstm_kernel, "unfit_for_kernels", lambda: "no GPU")
    rows = table(tmp_path)
    assert {(row[4], row[5], row[7]) for row in rows} == {("", "", "not run: no GPU")}
    assert rows[4][2:4] == ["0.16", "0.1"]


@pytest.mark.parametrize("bad", [0.02, float("nan")])
def test_each_target_is_met_or_missed(bad, tmp_path, monkeypatch):
    monkeypatch.setattr(lstm_kernel, "unfit_for_kernels", lambda: None)
    monkeypatch.setattr(lstm_kernel, "_errors", lambda *_: [5e-4, bad])
    monkeypatch.setattr(lstm_kernel, "_training_gaps", lambda _: [0.02, bad])
    assert [row[7] for row in table(tmp_path)] == ["met", "missed"] * 3 + ["met"]


def test_the_switch_is_put_back(monkeypatch):
    monkeypatch.delenv(SWITCH, raising=False)
    assert list(lstm_kernel._scan_and_kernel(lambda: int(os.environ[SWITCH]))) == [0, 1]
    assert SWITCH not in os.environ
