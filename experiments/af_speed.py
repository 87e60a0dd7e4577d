"""Times a slider, LBP, segmenting and the greedy search beside scikit-image and OpenCV."""

import functools
import warnings
from pathlib import Path

from ml_collections import ConfigDict

import jaxtex
from experiments.benchmarks import af_timings
from experiments.common import report, runner
from experiments.datasets.vistex import TextureSet


def main(config: ConfigDict, workdir: Path) -> None:
    warnings.filterwarnings("ignore", "Applying `local_binary_pattern` to floating-point")
    data = TextureSet.read(config.data, config.textures, seed=config.seed)
    rows = runner.step(
        workdir / "slider.json", lambda: af_timings.slider_rows(data, config.sides[0])
    )
    header = ["slider", "first move, ms", "median of 50 more", "slowest"]
    report.write_table(workdir / "slider.md", header, rows)

    rows = runner.step(workdir / "search.json", lambda: af_timings.search_rows(config, data))
    for side in config.sides:
        rows += runner.step(
            workdir / f"{side}.json", functools.partial(af_timings.image_rows, config, data, side)
        )
    report.write_table(workdir / "speed.md", ["job", "cold, s", "ms", "peer, ms", "ratio"], rows)

    small = len(jaxtex.bank()[:: config.small_every])
    ends = runner.step(
        workdir / "screening.json",
        lambda: [
            af_timings.search_accuracy(config, data, config.small_every, n)
            for n in (config.leaders, small)
        ],
    )
    report.write_table(
        workdir / "screening.md",
        ["candidates", "screened, %", "exhaustive, %"],
        [[small, *(f"{end:.3f}" for end in ends)]],
    )


if __name__ == "__main__":
    runner.run(main)
