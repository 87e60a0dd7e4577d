"""Table I and Figure 4 of the AF paper, made harder: window 65, and all 30 classes compete.

    python -m experiments.af_table --config=configs/af_all_classes.py --workdir=runs/af-all-classes

About 9 minutes on 2 CPU cores; LHPR scores about 77%. The variants are those of af_paper.py.
"""

from ml_collections import ConfigDict

from configs import af_paper


def get_config(variant: str = "") -> ConfigDict:
    config = af_paper.get_config(variant)
    config.window = 65
    config.own_classes = False
    return config
