"""Every method and the random forest on every labelled set, all with their defaults.

    python -m experiments.accuracy --config=configs/accuracy.py --workdir=runs/accuracy

About 20 minutes on 2 CPU cores; docs/af-plus.md has the scores. Variants: `ablation` adds the
three changes of af-plus one by one, and `quick` takes seconds.
"""

from ml_collections import ConfigDict

from configs import Variants, data_path, with_variants

VARIANTS: Variants = {
    "ablation": {
        "tasks": ("vistex",),
        "contenders": ("af", "+ more maps", "+ learned tables", "af-plus"),
    },
    "quick": {
        "tasks": ("vistex-grey", "kth"),
        "contenders": ("lbp", "forest"),
        "textures": 4,
        "mosaics": 1,
        "blob_mosaics": 2,
        "kth_every": 60,
        "forest_pixels": 50,
    },
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.tasks = ("food", "alloy", "coating", "vistex", "vistex-grey", "kth")
    config.contenders = ("lbp", "af", "forest", "af-plus")
    config.labelled = data_path("labelled")
    config.vistex = data_path("vistex")
    config.textures = 30
    config.mosaics = 50
    config.kth = data_path("KTH-TIPS2-a")
    config.kth_every = 1  # Trains on every n-th sample.
    config.blob_mosaics = 630
    config.forest_pixels = 4000  # The forest's training pixels for each class of samples.
    return with_variants(config, variant, VARIANTS)
