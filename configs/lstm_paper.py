"""The LSTM paper's table and figures: three baselines, and six networks of 16,000 images each.

    python -m experiments.lstm_paper --config=configs/lstm_paper.py --workdir=runs/lstm-paper

Over 4 hours of one CPU core; docs/results.md has the scores. The variants are those of lstm.py:
`long` gives each network of the tuned recipe 128,000 images, and `quick` is a tiny run.
"""

from ml_collections import ConfigDict

from configs import Variants, lstm, lstm_sweep, with_variants


def _other_runs(variant: str) -> dict[str, dict]:
    """The values that each of the report's two extra runs changes, with `variant` applied last."""
    changes = {}
    for name in "paper", "unseen-sample":
        values = lstm.get_config(f"{name},{variant}").to_dict()
        changes[name] = {key: values[key] for key in lstm.VARIANTS[name]}
    return changes


VARIANTS: Variants = {
    "quick": {
        "sizes": (3,),
        "shown": (3,),
        "haralick_mosaics": 8,
        "gmm_hmrf": ((2, 0),),
        "variants": _other_runs("quick"),
    },
}


def get_config(variant: str = "") -> ConfigDict:
    config = lstm.get_config(variant)
    config.sizes = lstm_sweep.SIZES
    config.shown = (30, 50)  # The hidden sizes in Figures 2 and 3.
    config.haralick_mosaics = 1000  # How many training mosaics the Haralick baselines see.
    config.gmm_hmrf = ((3, 0), (5, 0), (3, 3))  # The number of regions and the blur of each run.
    config.variants = _other_runs("")
    return with_variants(config, variant, VARIANTS, inherited=lstm.VARIANTS)
