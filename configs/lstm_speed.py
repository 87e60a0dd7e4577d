"""The 2D LSTM's speed beside the plain scan's, on 100x100 RGB images with 11 classes.

    python -m experiments.lstm_speed --config=configs/lstm_speed.py --workdir=runs/lstm-speed

About 3 minutes on 2 CPU cores; docs/lstm.md has the figures. `accelerator` has the cases that the
fused kernel has targets for, and is meant for a Hopper GPU; see docs/kernel.md. `quick` takes
seconds.
"""

from ml_collections import ConfigDict

from configs import Variants, with_variants

VARIANTS: Variants = {
    "accelerator": {
        "cases": tuple((hidden, batch) for batch in (32, 1) for hidden in (30, 10, 50, 80)),
        "large_side": 0,
        "repeats": 5,
        "calls": 10,
    },
    "quick": {
        "cases": ((2, 2),),
        "side": 8,
        "large_side": 16,
        "repeats": 1,
        "training_steps": 4,
        "other_networks": (),
    },
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.cases = ((30, 8), (10, 8), (50, 8), (80, 8), (30, 1))  # Hidden size and batch.
    config.side = 100
    config.large_side = 1024  # 0 leaves the large image out.
    config.repeats = 3
    config.calls = 1  # How many calls one timing makes back to back, as a training loop does.
    # The kernel must also match the scan after this many training steps, and on these other
    # networks. Both checks use the first case's hidden size and batch.
    config.training_steps = 400
    config.other_networks = ({"cell": "leifert"}, {"gate_clip": 1.0}, {"layers": 2, "width": 64})
    return with_variants(config, variant, VARIANTS)
