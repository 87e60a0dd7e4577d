"""How far af-plus can be trusted, on the suite from scribbles.

    python -m experiments.reliability --config=configs/reliability.py --workdir=runs/reliability

It makes one fit for each task, and `corrections` makes five more. The variants `changes`,
`confidence`, `novelty` and `corrections` each run one part, and can share one work folder. `quick`
is a small run that needs no download.
"""

from ml_collections import ConfigDict

from configs import Variants, accuracy, data_path, with_variants
from jaxtex.model.registry import DEFAULT_METHOD

PARTS = ("changes", "confidence", "novelty", "corrections")

VARIANTS: Variants = {
    "quick": {"tasks": ("steel",), "backbone": "none", "textures": 4, "rounds": 1},
    **{part: {"parts": (part,)} for part in PARTS},
}


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.suite = data_path("suite")
    config.tasks = accuracy.SUITE
    config.parts = PARTS
    config.method = DEFAULT_METHOD
    config.backbone = "dinov2"  # Or "convnext", "none", or a folder of weights.

    config.gain = 0.75
    config.ramp = 0.15  # The light is this much weaker at the left edge, and stronger at the right.
    config.noise = 6.0  # Sigma, in levels out of 255.

    config.vistex = data_path("vistex")
    config.textures = 30  # Each pasted square is drawn from this many textures.
    config.pasted_side = 128

    config.rounds = 5
    config.strokes = 3  # How many strokes each training image gets in a round.
    config.stroke_length = 60
    return with_variants(config, variant, VARIANTS)
