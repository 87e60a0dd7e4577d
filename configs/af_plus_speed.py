"""The speed of af-plus with each backbone, beside the peers. Run it on an idle machine.

    python -m experiments.af_plus_speed --config=configs/af_plus_speed.py --workdir=runs/plus-speed

It takes a few minutes on 2 CPU cores. A contender's first task starts with nothing compiled, and
its later ones use what they share with the first. `quick` is a small run that needs no download.
"""

from ml_collections import ConfigDict

from configs import Variants, accuracy, data_path, with_variants

VARIANTS: Variants = {
    "quick": {
        "tasks": ("steel",),
        "contenders": ("none", "forest"),
        "peer_pixels": 400,
        "side": 64,
        "seconds": 0.0,
    }
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.suite = data_path("suite")
    config.tasks = ("steel", "aerial")  # One is grey and one is RGB. Both train on scribbles.
    config.contenders = ("af-plus", "convnext", "none", "boosted", "forest")
    config.peer_pixels = accuracy.get_config().peer_pixels
    config.side = 512  # The first test image is cut or repeated to a square of this side.
    config.seconds = 2.0  # A warm segmentation is repeated until it has taken this long in all.
    return with_variants(config, variant, VARIANTS)
