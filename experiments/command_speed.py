"""Times `jaxtex segment` as a whole process: start-up, a folder of mixed sizes and huge files."""

import shutil
import statistics
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from experiments.common import report, runner, timing
from experiments.common.backbones import backbone_setting
from jaxtex.data.synthetic import synthetic_textures
from jaxtex.io.outputs import write_image
from jaxtex.model.fitting import fit_textures


def main(config: ConfigDict, workdir: Path) -> None:
    textures = {
        name: np.dstack([grey, grey // 2 + 60, grey[::-1] // 4 + grey // 2])
        for name, grey in synthetic_textures(256, config.seed).items()
    }
    model, cache = workdir / "model.npz", workdir / "cache"
    if not model.exists():
        settings = backbone_setting(config.method, config.backbone)
        fit_textures(textures, config.method, seed=config.seed, **settings).save(model)
    scene = np.hstack(list(textures.values()))
    shutil.rmtree(cache, ignore_errors=True)

    def segment(shapes: list, *options: str, runs: int = 2) -> list[str]:
        """Writes images of these shapes and segments them; the first run fills the cache."""
        images = workdir / "images"
        for number, (height, width) in enumerate(shapes):
            image = scene.take(range(height), 0, mode="wrap").take(range(width), 1, mode="wrap")
            write_image(images / f"{number}.tif", image)
        arguments = ["segment", str(model), str(images), f"--out={images / 'out'}", *options]
        cells = _measure(arguments, cache, runs)
        shutil.rmtree(images)
        return cells

    shortest, longest = config.sides
    mixed = np.random.default_rng(config.seed).integers(shortest, longest, (config.images, 2))
    side = round(mixed.prod(1).mean() ** 0.5)
    rows = [
        ["import jax", *_measure([], cache, config.runs, code="import jax")],
        ["one 512x512 image", *segment([(512, 512)], runs=config.runs)],
    ]
    if config.images > 1:
        rows += [
            [f"{config.images} images of {side}x{side}", *segment([(side, side)] * config.images)],
            ["the same pixels, in as many sizes", *segment(mixed.tolist())],
        ]
    for huge in config.huge_sides:
        rows += [
            [f"{huge}x{huge}", *segment([(huge, huge)])],
            ["with every output", *segment([(huge, huge)], *config.outputs, runs=1)],
        ]
    header = [f"{config.method}, RGB", "first run, s", "later runs, s", "peak memory, GB"]
    report.write_table(workdir / "speed.md", header, rows)


def _measure(arguments: list[str], cache: Path, runs: int, **code: Any) -> list[str]:
    results = [timing.command(arguments, cache, **code) for _ in range(runs)]
    seconds, peaks = zip(*results, strict=True)
    later = f"{statistics.median(seconds[1:]):.2f}" if runs > 1 else "-"
    return [f"{seconds[0]:.2f}", later, f"{max(peaks) / 1e9:.2f}"]


if __name__ == "__main__":
    runner.run(main)
