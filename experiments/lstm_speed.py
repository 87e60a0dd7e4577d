"""Times the 2D LSTM's inference and training beside the plain scan's, and checks its kernel."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.benchmarks import lstm_timings
from experiments.common import runner


def main(config: ConfigDict, workdir: Path) -> None:
    lstm_timings.run(config, workdir)


if __name__ == "__main__":
    runner.run(main)
