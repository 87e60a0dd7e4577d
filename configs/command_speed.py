"""The time and the memory of `jaxtex segment`, files and start-up included.

    python -m experiments.command_speed --config=configs/command_speed.py --workdir=runs/command

About 6 minutes on 2 CPU cores, and 3 GB of disk. Expect one small image in under three
times `import jax`, and the huge one in under 4 GB.
"""

from ml_collections import ConfigDict

from configs import Variants, with_variants
from jaxtex.model.registry import DEFAULT_METHOD

VARIANTS: Variants = {"quick": {"method": "lbp", "runs": 1, "images": 1, "huge_sides": ()}}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.method = DEFAULT_METHOD
    config.runs = 4
    config.images = 200
    config.sides = (200, 600)  # The range of the heights and widths of those images.
    config.huge_sides = (10_000,)
    config.outputs = ("--overlay", "--probabilities", "--uncertainty")
    return with_variants(config, variant, VARIANTS)
