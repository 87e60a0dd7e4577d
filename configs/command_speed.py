"""The time and the memory of `jaxtex segment`, files and start-up included.

    python -m experiments.command_speed --config=configs/command_speed.py --workdir=runs/command

About 6 minutes on 2 CPU cores, and 3 GB of disk. Expect one small image in under three
times `import jax`, and the huge one in under 4 GB.
"""

from ml_collections import ConfigDict

from jaxtex.model.registry import DEFAULT_METHOD


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.method = DEFAULT_METHOD
    config.runs = 4
    config.images = 200
    config.sides = (200, 600)
    config.huge_sides = (10_000,)
    config.outputs = ("--overlay", "--probabilities", "--uncertainty")
    if variant == "quick":
        config.update(method="lbp", runs=1, images=1, huge_sides=())
    elif variant:
        raise ValueError(f"no variant {variant!r}; there is only quick")
    return config
