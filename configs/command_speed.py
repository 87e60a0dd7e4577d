"""The time and the memory of `jaxtex segment`, files and start-up included.

    python -m experiments.command_speed --config=configs/command_speed.py --workdir=runs/command

It needs 3 GB of disk, and at least 6 minutes on 2 CPU cores, depending on the backbone. Expect the
huge image in under 4 GB.
"""

from ml_collections import ConfigDict

from configs import Variants, with_variants
from jaxtex.model.registry import DEFAULT_METHOD

VARIANTS: Variants = {
    "quick": {"method": "lbp", "backbone": "none", "runs": 1, "images": 1, "huge_sides": ()}
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.method = DEFAULT_METHOD
    config.backbone = "dinov2"  # Or "convnext", "none", or a folder of weights.
    config.runs = 4
    config.images = 200
    config.sides = (200, 600)  # The range of the heights and widths of those images.
    config.huge_sides = (10_000,)
    config.outputs = ("--overlay", "--probabilities", "--uncertainty")
    return with_variants(config, variant, VARIANTS)
