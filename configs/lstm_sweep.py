"""The LSTM paper's sweep over hidden sizes, 16,000 images each.

    python -m experiments.lstm_sweep --config=configs/lstm_sweep.py --workdir=runs/lstm-sweep

About 3 hours of one CPU core. The variants are those of lstm.py.
"""

from ml_collections import ConfigDict

from configs import Variants, lstm, with_variants

SIZES = 10, 30, 50, 80

VARIANTS: Variants = {"quick": {"sizes": (2, 3)}}


def get_config(variant: str = "") -> ConfigDict:
    config = lstm.get_config(variant)
    del config.network["hidden"]
    config.sizes = SIZES
    return with_variants(config, variant, VARIANTS, inherited=lstm.VARIANTS)
