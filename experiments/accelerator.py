"""Checks the device's labels against the CPU's, and times AF and the LSTM beside their targets."""

import functools
from pathlib import Path

from ml_collections import ConfigDict

from experiments.benchmarks import devices, lstm_timings
from experiments.common import kernels, report, runner


def main(config: ConfigDict, workdir: Path) -> None:
    data = devices.made_textures(config)
    checks = {m: functools.partial(devices.label_row, config, data, m) for m in config.methods}
    checks["search"] = functools.partial(devices.search_row, config, data)
    with kernels.switched(True):
        rows = [runner.step(workdir / f"check-{name}.json", job) for name, job in checks.items()]
    header = ["job", "accuracy, %", "segment, ms", "CPU: accuracy, %", "CPU: ms", "the same, %"]
    report.write_table(workdir / "checks.md", [*header, f"at least {devices.AGREEMENT}%"], rows)

    with kernels.switched(True):
        speeds = runner.step(workdir / "af-speed.json", lambda: devices.speed_rows(config, data))
    header = ["job", "first call, s", "later call", "target on an H100", "verdict"]
    report.write_table(workdir / "af-speed.md", header, speeds)

    lstm_timings.run(config.lstm, workdir / "lstm")
    if differing := [row[0] for row in rows if row[-1] != devices.verdict_text(True)]:
        raise SystemExit(f"error: the device and the CPU disagree on {', '.join(differing)}")


if __name__ == "__main__":
    runner.run(main)
