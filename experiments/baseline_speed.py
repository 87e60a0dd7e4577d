"""Times the Haralick maps and GMM-HMRF beside scikit-image, mahotas and scikit-learn."""

import functools
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from experiments.common import report, runner, timing
from experiments.peers import cooccurrence as patchwise
from experiments.peers import mixtures
from jaxtex.baselines.gmm_hmrf import gmm_hmrf
from jaxtex.data.mosaics import voronoi_mosaics
from jaxtex.data.synthetic import synthetic_textures
from jaxtex.ops.cooccurrence import SIX_FEATURES, THIRTEEN_FEATURES, haralick, quantise

HARALICK = {
    "6 features, scikit-image": (SIX_FEATURES, patchwise.six_features),
    "13 features, mahotas": (THIRTEEN_FEATURES, patchwise.thirteen_features),
}


def main(config: ConfigDict, workdir: Path) -> None:
    rows = []
    for size in config.sizes:
        image = _mosaic(size, config.seed)
        # The peers' loops cost the same for every patch, so a corner is timed and scaled up.
        corner = np.asarray(quantise(image), np.uint8)[: config.peer_side, : config.peer_side]
        for name in config.haralick:
            features, peer = HARALICK[name]
            loop = timing.warm(functools.partial(patchwise.per_patch, peer, corner), 1)
            ours = functools.partial(haralick, image, features=features)
            rows.append(_row(f"Haralick, {name}", size, ours, loop * size**2 / corner.size))
        if size <= config.largest_mixture_size:
            for regions in config.regions:
                theirs = timing.warm(functools.partial(mixtures.gmm_hmrf, image, regions), 1)
                ours = functools.partial(gmm_hmrf, image, regions, key=jax.random.key(config.seed))
                rows.append(_row(f"GMM-HMRF, K = {regions}, scikit-learn", size, ours, theirs))
    header = ["job, peer", "side", "first call, ms", "warm, ms", "peer, ms", "speed-up"]
    report.write_table(workdir / "speed.md", header, rows)


def _mosaic(size: int, seed: int) -> np.ndarray:
    """Five regions of tinted, noisy textures."""
    rng = np.random.default_rng(seed)
    greys = np.stack([*synthetic_textures(size, seed).values()])[..., None]
    tinted = rng.normal(greys * rng.uniform(0.5, 1, (len(greys), 1, 1, 3)), 4)
    return voronoi_mosaics(tinted.clip(0, 255).astype(np.uint8), 1, seed)[0][0]


def _row(job: str, size: int, ours: Callable[[], object], peer: float) -> list[object]:
    cold, warm = timing.once(ours), timing.warm(ours, 3)
    return [job, size, *(f"{1e3 * s:,.0f}" for s in (cold, warm, peer)), f"{peer / warm:.0f}x"]


if __name__ == "__main__":
    runner.run(main)
