"""The AF paper's table and figures: window 17, and only a mosaic's own 4 classes compete.

    python -m experiments.af_paper --config=configs/af_paper.py --workdir=runs/af-paper

About 10 minutes on 2 CPU cores; LHPR scores about 84%. `experiments.af_table` makes only Table I
and Figure 4. The variants L, H, LH, PR and LHPR run one search, and `quick` is a small run.
"""

from ml_collections import ConfigDict

from configs import Variants, data_path, with_variants

BANKS = ("L", "H", "LH", "PR", "LHPR")

VARIANTS: Variants = {
    "quick": {
        "textures": 5,
        "mosaics": 3,
        "banks": ("LH", "LHPR"),
        "every": 60,
        "stages": 2,
        "leaders": 2,
        "noise": (0.0, 0.1),
        "scribbles": False,
        "af_plus": False,
    },
    **{bank: {"banks": (bank,)} for bank in BANKS},
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.data = data_path("vistex")
    config.seed = 0
    config.textures = 30
    config.mosaics = 50
    config.window = 17
    config.own_classes = True  # Only the classes that a mosaic holds may be chosen in it.
    config.banks = BANKS
    config.every = 1  # Keeps every n-th candidate of a bank.
    config.stages = 10
    config.leaders = 8  # How many candidates each stage scores in full, after screening all.
    config.noise = (0.0, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1)  # Sigma, as a share of the full range.
    config.bsds = data_path("bsds")
    config.patch = 48  # The side of a natural image's training patches.
    config.scribbles = True  # Also trains on the patches in place, and not only cut out.
    config.af_plus = True  # Adds af-plus to Figures 5 to 7.
    return with_variants(config, variant, VARIANTS)
