"""How one method's time and memory grow with the image, and whether tiles change its labels."""

import functools
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

import jaxtex
from experiments.common import report, runner, timing
from experiments.common.backbones import backbone_setting
from experiments.datasets.vistex import TextureSet
from experiments.peers.operators import OPERATORS


def _scene(mosaics: np.ndarray, side: int) -> np.ndarray:
    """A square of mosaics, laid side by side."""
    scene, step = np.empty((side, side, 3), mosaics.dtype), mosaics.shape[1]
    for n, (row, column) in enumerate(np.ndindex(*[-(-side // step)] * 2)):
        target = scene[row * step : (row + 1) * step, column * step : (column + 1) * step]
        target[...] = mosaics[n % len(mosaics), : target.shape[0], : target.shape[1]]
    return scene


def main(config: ConfigDict, workdir: Path) -> None:
    data = TextureSet.read(config.data, config.textures, colour=True, seed=config.seed)
    path, mosaics = workdir / "model.npz", data.voronoi_mosaics(config.mosaics)[0]
    if not path.exists():
        settings = backbone_setting(config.method, config.backbone)
        settings |= {"operators": OPERATORS} if config.method == "af" else {}
        jaxtex.fit_textures(data.samples(), config.method, **settings).save(path)
    model, rows = jaxtex.load(path), []
    for side in config.sides:
        segment = functools.partial(model.segment, _scene(mosaics, side))
        seconds = timing.warm(segment) if side <= 2048 else timing.once(segment)
        peak = timing.peak_bytes() / 1e9
        rows.append(
            [f"{side}x{side}", f"{seconds:.2f}", f"{1e9 * seconds / side**2:.0f}", f"{peak:.1f}"]
        )
    report.write_table(workdir / "time.md", [config.method, "s", "ns a pixel", "peak GB"], rows)

    image = _scene(mosaics, config.tiled_side)
    whole = model.segment(image, memory=2**40)
    rows = [
        [
            f"{memory // 2**20} MiB",
            f"{100 * np.mean(model.segment(image, memory=memory) == whole):.3f}",
        ]
        for memory in config.memories
    ]
    report.write_table(workdir / "tiles.md", ["memory", "labels as untiled, %"], rows)


if __name__ == "__main__":
    runner.run(main)
