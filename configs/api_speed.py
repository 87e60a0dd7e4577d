"""Every public function and command, on small, odd and large images with few and many classes.

    python -m experiments.api_speed --config=configs/api_speed.py --workdir=runs/api-speed

At least 30 minutes on 2 CPU cores; docs/speed.md has the table. It needs Linux. `grid` takes every
size with every class count, and 16 GB; `quick` is a small run.
"""

from ml_collections import ConfigDict

from configs import Variants, with_variants

SMALL, ODD, LARGE = (64, 64), (321, 481), (4096, 4096)

VARIANTS: Variants = {
    "grid": {"cases": tuple((*size, k) for size in (SMALL, ODD, LARGE) for k in (2, 11, 100))},
    "quick": {"cases": ((12, 16, 2),), "backbone": "none", "jobs": "grey|iou|read_|, lbp|evaluate"},
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.cases = (*SMALL, 2), (*ODD, 11), (*ODD, 100), (*LARGE, 11)  # Height, width, classes.
    # A regular expression that picks jobs by name. A job that uses a model needs its "fit" job too.
    config.jobs = ""
    config.backbone = "dinov2"  # Or "convnext", "none", or a folder of weights.
    config.settings = {"mdlstm": {"steps": 5}}
    config.sizeless = "bank", "jaxtex demo"  # These take no input, and run once.
    return with_variants(config, variant, VARIANTS)
