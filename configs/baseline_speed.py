"""The speed of the Haralick maps and of GMM-HMRF, beside their peers.

    python -m experiments.baseline_speed --config=configs/baseline_speed.py --workdir=runs/baselines

About a minute on 2 CPU cores. Expect over 100x for Haralick, and over 10x for GMM-HMRF.
"""

from ml_collections import ConfigDict

from configs import Variants, with_variants

VARIANTS: Variants = {
    "quick": {
        "sizes": (16,),
        "peer_side": 4,
        "haralick": ("6 features, scikit-image",),
        "regions": (2,),
    }
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.sizes = (100, 512)
    config.peer_side = 40  # The Haralick peers are timed on a square of this side.
    config.haralick = ("6 features, scikit-image", "13 features, mahotas")
    config.regions = (3, 5)
    config.largest_mixture_size = 100  # GMM-HMRF is not timed on larger sizes.
    return with_variants(config, variant, VARIANTS)
