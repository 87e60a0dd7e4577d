"""Every table and figure of Waller, Nixon and Carter (2012), in one report."""

from pathlib import Path

from ml_collections import ConfigDict

from experiments import af_filters, af_natural, af_noise, af_table, report, runner
from experiments.datasets.vistex import TextureSet


def main(config: ConfigDict, workdir: Path) -> None:
    data = TextureSet.read(config.data, config.textures, seed=config.seed)
    photos = af_natural.read(config)
    searches = af_table.search(config, data, workdir)
    rivals = "only its own four" if config.own_classes else f"all {config.textures}"
    parts = [
        f"After Waller, Nixon and Carter (2012), on {config.mosaics} search and as many test "
        f"mosaics of {config.textures} textures. The window is {config.window} pixels wide, and "
        f"in each mosaic {rivals} classes compete.",
        *af_filters.run(config, data, workdir),
        *af_table.run(config, data, searches, workdir),
        *af_noise.run(config, data, searches, workdir),
        *af_natural.run(config, photos, workdir),
    ]
    report.write(config, workdir, "Analysing micro- and macro-structures in textures", parts)


if __name__ == "__main__":
    runner.run(main)
