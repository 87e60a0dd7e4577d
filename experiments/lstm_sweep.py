"""Trains a 2D LSTM of each hidden size, and compares them in one table and two figures."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.common import runner
from experiments.papers.lstm import runs


def main(config: ConfigDict, workdir: Path) -> None:
    data = runs.read_set(config)
    runs.write_results(config, data, workdir, runs.sweep(config, data, workdir))


if __name__ == "__main__":
    runner.run(main)
