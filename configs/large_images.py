"""Time, memory and tiling on large RGB images with 30 classes. Run it on an idle Linux machine.

    python -m experiments.large_images --config=configs/large_images.py --workdir=runs/large

It takes minutes on 2 CPU cores, depending on the backbone. The variant `af` runs that method, with
11 operators, and `quick` takes seconds.
"""

from ml_collections import ConfigDict

from configs import Variants, data_path, with_variants
from jaxtex.model.registry import DEFAULT_METHOD

VARIANTS: Variants = {
    "af": {"method": "af"},
    "quick": {"method": "lbp", "backbone": "none", "textures": 4, "sides": (64,), "tiled_side": 64},
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.data = data_path("vistex")
    config.textures = 30
    config.mosaics = 50
    config.method = DEFAULT_METHOD
    config.backbone = "dinov2"  # Or "convnext", "none", or a folder of weights.
    config.sides = (1000, 10_000)
    config.tiled_side = 2000  # The image on which tiled labels are compared with untiled ones.
    config.memories = (2**26, 2**29)
    return with_variants(config, variant, VARIANTS)
