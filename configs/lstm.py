"""One 2D LSTM, trained on 4,000 blob mosaics of KTH-TIPS2-a and tested on 630.

    python -m experiments.lstm --config=configs/lstm.py --workdir=runs/lstm

The tuned recipe at h = 30 sees 16,000 images in about 15 minutes on 2 CPU cores; docs/results.md
has the scores. Variants, which combine with commas:

    paper           RNNLIB's cell, initial weights and recipe
    unseen-sample   tests on physical samples that training never saw
    long            sees 128,000 images
    deep            two layers at a quarter of the resolution, inside convolutions, with flips;
                    with `long`, 98% area quality in 90 minutes of one core
    fresh           new mosaics at every step, in place of the fixed 4,000
    quick           a tiny run, in seconds
"""

import dataclasses

from ml_collections import ConfigDict, config_dict

from configs import Variants, data_path, with_variants
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.recipes import PAPER_NETWORK, PAPER_RECIPE, Recipe

VARIANTS: Variants = {
    "paper": {
        "network": PAPER_NETWORK,
        "recipe": dataclasses.asdict(PAPER_RECIPE),
        "whiten": False,
        "flips": False,
        "fresh": False,
    },
    "unseen-sample": {"split": "unseen-sample"},
    "long": {"recipe": {"steps": 4000, "batch": 32, "period": 200}},
    "deep": {
        "network": {"layers": 2, "stem": 2, "hidden": 24, "input_gain": 4.0},
        "flips": True,
        "keep_best": False,
    },
    "fresh": {"fresh": True},
    "quick": {
        "side": 24,
        "mosaics": {"training": 16, "validation": 4, "test": 4},
        "network": {"hidden": 3},
        "recipe": {"steps": 6, "batch": 4, "period": 3},
    },
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.data = data_path("KTH-TIPS2-a")
    config.kth = True  # False takes any folder with a file or a folder for each class.
    config.split = "paper"
    config.seed = 0  # Seeds the split and the mosaics. Training has its own seed in `recipe`.
    config.side = 100
    config.mosaics = {"training": 4000, "validation": 96, "test": 630}
    config.fresh = False
    config.flips = False
    config.keep_best = True  # Tests the weights of lowest validation loss, not the last ones.
    config.whiten = True  # False only standardises each channel.
    fields = set(MDLSTM.__annotations__) - {"classes", "parent", "name"}
    config.network = {name: getattr(MDLSTM(), name) for name in fields}
    config.network.gate_clip = config_dict.placeholder(float)
    config.recipe = dataclasses.asdict(Recipe())
    return with_variants(config, variant, VARIANTS)
