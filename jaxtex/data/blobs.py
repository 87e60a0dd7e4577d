"""Blob mosaics (Byeon and Breuel, 2014): smooth random regions, each filled with a texture."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from scipy import ndimage

from jaxtex.core.patches import fold_into, halves, random_crop
from jaxtex.errors import InputError
from jaxtex.io.atomic import write_text
from jaxtex.io.folders import texture_files
from jaxtex.io.images import read_image
from jaxtex.io.outputs import write_labels, write_png_or_tiff

Samples = Mapping[str, Sequence[np.ndarray]] | Sequence[Sequence[np.ndarray]]

SIDE = 100
_SIGMA = 10.0  # The paper's blur, in pixels. It sets the size of the regions.
SPLITS = ("paper", "unseen-sample")
PARTS = ("training", "validation", "test")


def blob_regions(rng: np.random.Generator, side: int) -> np.ndarray:
    """The regions of one mosaic, numbered from 0."""
    return blob_stages(rng, side)[-1]


def blob_stages(rng: np.random.Generator, side: int) -> list[np.ndarray]:
    """The four (side, side) steps that make a mosaic's regions.

    They are the noise, the blurred noise, where that is above its median, and the connected regions
    on both sides of the median, numbered from 0.
    """
    noise = rng.standard_normal((side, side))
    blurred = ndimage.gaussian_filter(noise, _SIGMA)
    high = blurred > np.median(blurred)
    (upper, count), (lower, _) = ndimage.label(high), ndimage.label(~high)
    return [noise, blurred, high, np.where(high, upper, lower + count) - 1]


def blob_mosaics(
    samples: Samples,
    count: int,
    seed: int | Sequence[int] = 0,
    *,
    side: int = SIDE,
) -> tuple[np.ndarray, np.ndarray]:
    """Makes mosaics. Each region takes a random crop of a random sample of a random class.

    >>> images, labels = blob_mosaics([[np.zeros((9, 9))], [np.ones((200, 200))]], count=5)
    >>> images.shape, bool((images == labels).all())
    ((5, 100, 100), True)

    Args:
      samples: a list of images for each class, or such lists by name. They share a type and a
        channel count. One that is smaller than a mosaic is mirrored to cover it.
      count: how many mosaics. With the same seed, a larger count starts with the same ones.
      seed: seeds the regions and their contents.
      side: a mosaic's height and width.

    Returns:
      The (count, side, side[, C]) images in the samples' type, and their (count, side, side) int16
      class indices in 0..K-1. Classes that have names are numbered in name order.

    Raises:
      InputError: if a class has no list of images, or the samples differ in type or channels.
    """
    classes = [samples[n] for n in sorted(samples)] if isinstance(samples, Mapping) else samples
    if not len(classes) or not all(isinstance(one, Sequence) and one for one in classes):
        raise InputError("blob mosaics need a list of one or more images for each class")
    kinds = {(image.dtype.name, image.shape[2:]) for images in classes for image in images}
    if len(kinds) > 1:
        raise InputError(f"the samples differ in type or channels: {sorted(kinds)}")
    ((dtype, channels),) = kinds
    images = np.empty((count, side, side, *channels), dtype)
    labels = np.empty((count, side, side), np.int16)
    rng = np.random.default_rng(seed)
    for image, mask in zip(images, labels, strict=True):
        regions = blob_regions(rng, side)
        drawn = rng.integers(len(classes), size=regions.max() + 1)
        mask[...] = drawn[regions]
        for region, box in enumerate(ndimage.find_objects(regions + 1)):
            crop = random_crop(rng, classes[drawn[region]], side)
            rows, columns = np.nonzero(regions[box] == region)
            place = rows + box[0].start, columns + box[1].start
            image[place] = crop[*map(fold_into, place, crop.shape[:2])]
    return images, labels


@dataclasses.dataclass(frozen=True)
class BlobSet:
    """Class samples, divided so that no pixel serves two of training, validation and test.

    Attributes:
      names: the classes, in name order.
      samples: for each of `PARTS`, the (H, W, C) samples of each class.
      seed: seeds the division and the mosaics.
    """

    names: tuple[str, ...]
    samples: Mapping[str, Sequence[Sequence[np.ndarray]]]
    seed: int

    @classmethod
    def read(cls, folder: str | os.PathLike, split: str = "paper", seed: int = 0) -> Self:
        """Reads class samples, and divides them into training, validation and test parts.

        A twelfth of the images that are not for testing is for validation. Where only one image is
        left to divide, it is cut in half.

        Args:
          folder: holds a file or a folder for each class, as KTH-TIPS2-a does.
          split: "paper" tests on a random sixth of each class's files. "unseen-sample" tests on
            each class's last subfolder, which in KTH-TIPS2-a is a physical sample.
          seed: seeds the division, and later the mosaics.

        Returns:
          The divided samples.

        Raises:
          InputError: if the split is unknown, `read_textures` would refuse the folder, or
            "unseen-sample" finds a class without two subfolders.
        """
        if split not in SPLITS:
            raise InputError(f"the split is one of {', '.join(SPLITS)}, not {split!r}")
        rng, classes, divided = np.random.default_rng(seed), texture_files(folder), []
        for name, files in classes.items():
            images = {file: np.atleast_3d(read_image(file)) for file in files}
            if split == "paper":
                rest, test = _hold_out(list(images.values()), 1 / 6, rng)
            else:
                last = max(file.parent for file in files)
                test = [images.pop(file) for file in files if file.parent == last]
                if not (rest := list(images.values())):
                    raise InputError(f"{folder}: {split} needs two or more subfolders in {name}")
            divided.append((*_hold_out(rest, 1 / 12, rng), test))
        return cls(tuple(classes), dict(zip(PARTS, zip(*divided, strict=True), strict=True)), seed)

    def mosaics(self, part: str, count: int, side: int = SIDE) -> tuple[np.ndarray, np.ndarray]:
        """Makes blob mosaics from the samples of one part.

        Args:
          part: "training", "validation" or "test".
          count: how many mosaics. The paper has 4,000 for training and 630 for testing.
          side: a mosaic's height and width.

        Returns:
          The (count, side, side, C) images, and their (count, side, side) indices into `names`.

        Raises:
          InputError: if the samples differ in type or channels.
        """
        return blob_mosaics(self.samples[part], count, (self.seed, 0, PARTS.index(part)), side=side)

    def export(
        self, folder: str | os.PathLike, counts: Mapping[str, int], side: int = SIDE
    ) -> None:
        """Writes mosaics as files that `jaxtex train` and other tools can read.

        Args:
          folder: gets `<part>/images`, `<part>/masks` with ids 1..K, and `classes.txt`, which
            `--names` reads.
          counts: how many mosaics to write for each part.
          side: a mosaic's height and width.

        Raises:
          InputError: if the samples differ in type or channels.
          OSError: if a file cannot be written.
        """
        ids = range(1, len(self.names) + 1)
        for part, count in counts.items():
            for index, (image, labels) in enumerate(
                zip(*self.mosaics(part, count, side), strict=True)
            ):
                write_png_or_tiff(Path(folder, part, "images", f"{index:05}"), image)
                write_labels(Path(folder, part, "masks", f"{index:05}.png"), labels + 1, ids)
        write_text(Path(folder, "classes.txt"), "".join(f"{name}\n" for name in ("-", *self.names)))


def _hold_out(
    images: list[np.ndarray], share: float, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Splits images at random into those kept and about `share` held out. Neither is empty."""
    if len(images) == 1:
        images = halves(images[0])
    mixed = [images[n] for n in rng.permutation(len(images))]
    count = max(1, round(share * len(images)))
    return mixed[count:], mixed[:count]
