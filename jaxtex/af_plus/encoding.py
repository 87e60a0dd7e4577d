"""Fits the encoder to the training scenes, and encodes them."""

from collections.abc import Sequence

import numpy as np

from jaxtex.af_plus.scenes import SIDE, Scene, black_level
from jaxtex.backend import in_parallel
from jaxtex.features import code_maps as maps
from jaxtex.features.code_maps import Encoder

_COLOUR_PLANES = 8


def encode_scene(encoder: Encoder, scene: Scene, halo: int) -> np.ndarray:
    """The (N, H, W) codes of a scene and its halo."""
    codes = np.zeros((len(encoder.centres), SIDE + 2 * halo, SIDE + 2 * halo), np.uint8)

    def encode(corner: tuple[int, ...]) -> np.ndarray:
        pixels = maps.surroundings(scene.image, np.add(scene.origin, corner), halo)
        return np.asarray(maps.encode_block(encoder, pixels)[0])

    corners = maps.block_corners(map(slice, scene.extent))
    for (y, x), block in zip(corners, in_parallel(encode, corners), strict=True):
        codes[:, y : y + block.shape[1], x : x + block.shape[2]] = block
    return codes


def fit_encoder(scenes: Sequence[Scene], halo: int, rng: np.random.Generator) -> Encoder:
    """Sets the planes and the bins from blocks that hold labels."""
    corners = [
        (scene.image, np.add(scene.origin, (y, x)), halo)
        for scene in scenes
        for y, x in maps.block_corners(map(slice, scene.labels.shape))
        if (scene.labels[y : y + maps.BLOCK, x : x + maps.BLOCK] >= 0).any()
    ]
    count = int(np.clip(len(corners) // 2, 8, 48))
    blocks = [maps.surroundings(*corners[n]) for n in rng.permutation(len(corners))[:count]]
    pixels = np.concatenate([block[::4, ::4].reshape(-1, block.shape[2]) for block in blocks])
    mixing, offset = _fit_planes(pixels.astype(np.float64))
    ones = np.ones_like(maps.map_levels(len(offset)), np.float32)
    encoder = Encoder(mixing.astype(np.float32), offset.astype(np.float32), ones, ones)
    samples = in_parallel(lambda block: np.asarray(maps.encode_block(encoder, block)[1]), blocks)
    measures = np.sort(np.concatenate(list(samples), 1).reshape(len(ones), -1))
    low, middle, high = measures[:, (np.array([0.05, 0.5, 0.95]) * measures.shape[1]).astype(int)].T
    return encoder._replace(centres=middle, spreads=np.maximum(0.35 * (high - low), 0.02))


def _fit_planes(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Grey in about 0..255, with opponent colours for RGB and principal components otherwise."""
    channels = pixels.shape[1]
    if channels == 1:
        mixing = np.ones((1, 1))
    elif channels == 3:
        mixing = np.array([[0.299, 1, -0.5], [0.587, -1, -0.5], [0.114, 0, 1]])
    else:
        units = np.where(pixels.std(0) > 0, pixels.std(0), 1)
        components = np.linalg.eigh(np.cov((pixels / units).T))[1][:, ::-1][:, :_COLOUR_PLANES]
        mixing = np.c_[np.full(channels, 1 / channels), components / channels**0.5] / units[:, None]
    planes = pixels @ mixing
    low, high = np.percentile(planes[:, 0], [0.1, 99.9])
    black = black_level(low, high)
    gain = 240 / (high - black or 1)
    zero = np.r_[black, np.zeros(2) if channels == 3 else np.median(planes[:, 1:], 0)]
    return mixing * gain, -zero * gain
