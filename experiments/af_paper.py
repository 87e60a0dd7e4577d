"""Every table and figure of Waller, Nixon and Carter (2012), in one report."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments.common import report, runner
from experiments.datasets.vistex import TextureSet
from experiments.papers.af import filters, natural, noise, table


def main(config: ConfigDict, workdir: Path) -> None:
    data = TextureSet.read(config.data, config.textures, seed=config.seed)
    photos = natural.read(config)
    searches = table.search(config, data, workdir)
    rivals = "only its own four" if config.own_classes else f"all {config.textures}"
    parts = [
        f"After Waller, Nixon and Carter (2012), on {config.mosaics} search and as many test "
        f"mosaics of {config.textures} textures. The window is {config.window} pixels wide, and "
        f"in each mosaic {rivals} classes compete.",
        *filters.run(config, data, workdir),
        *table.run(config, data, searches, workdir),
        *noise.run(config, data, searches, workdir),
        *natural.run(config, photos, workdir),
    ]
    report.write(config, workdir, "Analysing micro- and macro-structures in textures", parts)


if __name__ == "__main__":
    runner.run(main)
