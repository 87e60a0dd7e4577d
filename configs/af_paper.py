"""Table I and Figure 4 of the AF paper: window 17, and only a mosaic's own 4 classes compete.

    python -m experiments.af_table --config=configs/af_paper.py --workdir=runs/af-paper

About 4 minutes on 2 CPU cores; LHPR scores about 84%. The variants L, H, LH, PR and LHPR run one
search, and `quick` runs a small one in seconds.
"""

from ml_collections import ConfigDict

from configs import data_path

BANKS = ("L", "H", "LH", "PR", "LHPR")


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.data = data_path("vistex")
    config.seed = 0
    config.textures = 30
    config.mosaics = 50
    config.window = 17
    config.own_classes = True
    config.banks = BANKS
    config.every = 1  # Keeps every n-th candidate of a bank.
    config.stages = 10
    config.leaders = 8
    if variant == "quick":
        config.update(textures=5, mosaics=3, banks=("LH", "LHPR"), every=60, stages=2, leaders=2)
    elif variant in BANKS:
        config.banks = (variant,)
    elif variant:
        raise ValueError(f"no variant {variant!r}; choose from quick, {', '.join(BANKS)}")
    return config
