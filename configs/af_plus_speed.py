"""The speed of af-plus beside the random forest. Run it on an idle machine.

    python -m experiments.af_plus_speed --config=configs/af_plus_speed.py --workdir=runs/plus-speed

About 3 minutes on 2 CPU cores. The variant `quick` takes under one.
"""

from ml_collections import ConfigDict

from configs import Variants, accuracy, with_variants

VARIANTS: Variants = {"quick": {"rounds": 1}}


def get_config(variant: str = "") -> ConfigDict:
    config = accuracy.get_config(variant)
    del config.tasks, config.contenders, config.kth, config.kth_every, config.blob_mosaics
    config.rounds = 5  # How often the scribble loop is timed.
    return with_variants(config, variant, VARIANTS, inherited=accuracy.VARIANTS)
