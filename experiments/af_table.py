"""Makes only Table I and Figure 4 of Waller, Nixon and Carter (2012)."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.common import runner
from experiments.datasets.vistex import TextureSet
from experiments.papers.af import table


def main(config: ConfigDict, workdir: Path) -> None:
    data = TextureSet.read(config.data, config.textures, seed=config.seed)
    table.run(config, data, table.search(config, data, workdir), workdir)


if __name__ == "__main__":
    runner.run(main)
