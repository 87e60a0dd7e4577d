"""Every method and both peers on every labelled set, all with their defaults.

    python -m experiments.accuracy --config=configs/accuracy.py --workdir=runs/accuracy

It takes hours on 2 CPU cores; docs/af-plus.md has the scores. The variants `suite`, `textures` and
`others` each run a part. `ablation` takes each expert in turn out of the fitted af-plus, and then
its smoothing. They can all share one work folder. `quick` is a small run that needs no download.
"""

from ml_collections import ConfigDict

from configs import Variants, data_path, with_variants

SUITE = ("steel", "barrier", "superalloy", "superalloy-shift", "neurons", "aerial", "glands")
TEXTURES = ("prague", "vistex", "vistex-grey", "kth-samples", "kth-masks")
OTHERS = ("food", "alloy", "coating", "membranes", "spectral")
CONTENDERS = ("af-plus", "convnext", "none", "boosted", "forest", "af", "lbp")

VARIANTS: Variants = {
    "suite": {"tasks": SUITE},
    "textures": {"tasks": TEXTURES},
    "others": {"tasks": OTHERS},
    "ablation": {
        "tasks": SUITE,
        "labels": ("scribbles",),
        "contenders": ("af-plus",),
        "ablation": True,
    },
    "quick": {
        "tasks": ("steel", "vistex-grey", "kth-samples"),
        "labels": ("scribbles",),
        "contenders": ("forest", "lbp"),
        "prague_mosaics": 1,
        "textures": 4,
        "mosaics": 1,
        "kth_every": 60,
        "blob_training_mosaics": 20,
        "blob_mosaics": 2,
        "peer_pixels": 400,
        "peer_test_pixels": 20_000,
    },
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.tasks = SUITE + TEXTURES + OTHERS
    config.labels = ("scribbles", "masks")  # What the tasks of the suite are trained on.
    config.contenders = CONTENDERS
    # The tasks that each contender does not run on. DINOv2 in `boosted` takes only grey and RGB.
    config.skipped = dict.fromkeys(CONTENDERS, ()) | {"boosted": ("spectral",)}
    config.ablation = False

    # The peers are very slow with many classes. Neither bound is reached on the suite.
    config.peer_pixels = 60_000  # The most pixels that a peer trains on, at up to 8,000 an image.
    config.peer_test_pixels = 4_000_000  # A peer is scored on enough images to hold this many.

    config.suite = data_path("suite")
    config.prague = data_path("prague")
    config.prague_mosaics = 10
    config.vistex = data_path("vistex")
    config.textures = 30
    config.mosaics = 50
    config.kth = data_path("KTH-TIPS2-a")
    config.kth_split = "unseen-sample"
    config.kth_every = 1  # `kth-samples` trains on every n-th sample of each class.
    config.blob_training_mosaics = 1000  # `kth-masks` trains on this many mosaics.
    config.blob_mosaics = 630
    config.labelled = data_path("labelled")
    config.spectral = data_path("spectral")
    config.spectral_share = 0.1  # The share of its labelled pixels that trains.
    return with_variants(config, variant, VARIANTS)
