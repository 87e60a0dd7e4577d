"""The LSTM paper's sweep over hidden sizes, 16,000 images each.

    python -m experiments.lstm_sweep --config=configs/lstm_sweep.py --workdir=runs/lstm-sweep

About 2 hours on 2 CPU cores, going by the time of a step. The variants are those of lstm.py.
"""

from ml_collections import ConfigDict

from configs import lstm


def get_config(variant: str = "") -> ConfigDict:
    config = lstm.get_config(variant)
    del config.network["hidden"]
    config.sizes = (2, 3) if "quick" in variant else (10, 30, 50, 80)
    return config
