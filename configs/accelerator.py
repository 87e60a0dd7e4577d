"""Checks and times AF, af-plus and the 2D LSTM on the device that JAX finds. It needs no data.

    python -m experiments.accelerator --config=configs/accelerator.py --workdir=runs/accelerator

It is meant for an idle accelerator, and would take hours on a CPU. The targets are for one H100;
see docs/accelerators.md. `quick` takes about a minute anywhere, on jobs too small for the targets.
"""

from ml_collections import ConfigDict

from configs import Variants, lstm_speed, with_variants

VARIANTS: Variants = {
    "quick": {
        "side": 64,
        "textures": 6,
        "batch": 2,
        "repeats": 1,
        "methods": ("af",),
        "checked": 2,
        "checked_every": 130,
        "search": {"mosaics": 2, "every": 130, "stages": 2, "window": 35},
        "lstm": lstm_speed.get_config("quick").to_dict(),
    }
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.side = 512
    config.textures = 30
    config.window = 31
    config.batch = 32
    config.repeats = 20
    config.methods = ("af", "af-plus", "haralick-gray", "mdlstm")  # Checked against the CPU.
    config.checked = 4  # How many mosaics each check uses.
    config.checked_every = 40  # The search that is checked tries every n-th candidate.
    config.search = ConfigDict({"mosaics": 50, "every": 1, "stages": 10, "window": 65})
    config.lstm = lstm_speed.get_config("accelerator")
    return with_variants(config, variant, VARIANTS)
