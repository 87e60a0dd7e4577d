"""The speed of Accumulative Filtering beside its peers. Run it on an idle machine.

    python -m experiments.af_speed --config=configs/af_speed.py --workdir=runs/af-speed

About 5 minutes on 2 CPU cores. The variant `quick` takes seconds.
"""

from ml_collections import ConfigDict

from configs import Variants, af_paper, with_variants

VARIANTS: Variants = {"quick": {"sides": (64,), "windows": (31,), "small_every": 100}}


def get_config(variant: str = "") -> ConfigDict:
    paper = af_paper.get_config(variant)
    kept = "data", "seed", "textures", "mosaics", "window", "every", "stages", "leaders"
    config = ConfigDict({name: paper[name] for name in kept})
    config.sides = (512, 2048)
    config.windows = (17, 31, 65)
    config.small_every = 9  # The screened and exhaustive searches compare on every n-th candidate.
    return with_variants(config, variant, VARIANTS, inherited=af_paper.VARIANTS)
