"""The LSTM paper's table and figures: three baselines, and six networks of 16,000 images each.

    python -m experiments.lstm_paper --config=configs/lstm_paper.py --workdir=runs/lstm-paper

Over 4 hours of one CPU core; docs/results.md has the scores. The variants are those of lstm.py:
`long` gives each network of the tuned recipe 128,000 images, and `quick` is a tiny run.
"""

from ml_collections import ConfigDict

from configs import lstm, lstm_sweep


def get_config(variant: str = "") -> ConfigDict:
    config, quick = lstm.get_config(variant), "quick" in variant
    config.sizes = (3,) if quick else lstm_sweep.SIZES
    config.shown = (3,) if quick else (30, 50)  # The sizes in Figures 2 and 3.
    config.haralick_mosaics = 8 if quick else 1000  # The training mosaics that naive Bayes sees.
    config.gmm_hmrf = ((2, 0),) if quick else ((3, 0), (5, 0), (3, 3))  # Regions, and blur.
    config.variants = {}  # What each of the two other runs changes.
    for name in "paper", "unseen-sample":
        other = lstm.get_config(f"{name},quick" if quick else name)
        config.variants[name] = {key: other[key] for key in lstm.VARIANTS[name]}
    return config
