"""The 2D LSTM's speed beside the plain scan's, on 100x100 RGB images with 11 classes.

    python -m experiments.lstm_speed --config=configs/lstm_speed.py --workdir=runs/lstm-speed

About 3 minutes on 2 CPU cores; docs/lstm.md has the figures. `quick` takes seconds.
"""

from ml_collections import ConfigDict


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.cases = ((30, 8), (10, 8), (50, 8), (80, 8), (30, 1))  # Hidden size and batch.
    config.side = 100
    config.large_side = 1024
    config.repeats = 3
    if variant == "quick":
        config.update(cases=((2, 2),), side=8, large_side=16, repeats=1)
    elif variant:
        raise ValueError(f"no variant {variant!r}; the only one is quick")
    return config
