"""Writes the blob mosaics of an LSTM config as images and masks, for other tools."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.common import runner
from experiments.papers.lstm import runs


def main(config: ConfigDict, workdir: Path) -> None:
    if runner.is_writer():
        runs.read_set(config).export(workdir, config.mosaics.to_dict(), config.side)


if __name__ == "__main__":
    runner.run(main)
