"""Trains a 2D LSTM of each hidden size, and compares them in one table and two figures."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments import lstm, runner


def main(config: ConfigDict, workdir: Path) -> None:
    data = lstm.read_set(config)
    runs = {f"h = {h}": lstm.run(config, data, workdir / f"h{h}", hidden=h) for h in config.sizes}
    lstm.report(config, data, workdir, runs)


if __name__ == "__main__":
    runner.run(main)
