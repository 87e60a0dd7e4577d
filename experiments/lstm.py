"""Trains one 2D LSTM on blob mosaics, and writes its scores, learning curves and examples."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.common import runner
from experiments.papers.lstm import runs


def main(config: ConfigDict, workdir: Path) -> None:
    runs.run_and_write(config, runs.read_set(config), workdir)


if __name__ == "__main__":
    runner.run(main)
