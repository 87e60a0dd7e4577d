"""The part of each image that `--crop` and `--region` select, to leave out a data bar or border."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxtex.core.sources import Region
from jaxtex.errors import InputError, naming
from jaxtex.io.folders import list_images, pair
from jaxtex.io.labels import Mask, check_flat, read_mask


@dataclasses.dataclass(frozen=True)
class Selection:
    """The part of an image to use, given by a crop, a region mask, both or neither.

    Attributes:
      crop: left, top, width and height. It is clipped to the image.
      region: a mask for all images, or a folder with one for each. Its zeros are left out.
    """

    crop: Sequence[int] | None = None
    region: Path | None = None

    def locate(self, image: Path, shape: tuple[int, ...]) -> tuple[Region, np.ndarray | None]:
        """The smallest box around the selected pixels, and a mask of them within that box.

        The mask is None if the whole box is selected because there is no region mask.
        """
        left, top, width, height = self.crop or (0, 0, shape[1], shape[0])
        box = np.s_[top : min(top + height, shape[0]), left : min(left + width, shape[1])]
        if top >= shape[0] or left >= shape[1]:
            raise InputError(f"{image}: the crop lies outside its {shape[1]}x{shape[0]} pixels")
        if self.region is None:
            return box, None
        file = pair([image], self._regions)[image] if self.region.is_dir() else self.region
        if file is None:
            raise InputError(f"{image}: it has no region mask in {self.region}")
        inside = read_mask(file, scribbles=True).labelled
        assert inside is not None
        _check_same_size(image, shape, file, inside.shape)
        rows, columns = (np.flatnonzero(inside[box].any(axis)) for axis in (1, 0))
        if not rows.size:
            raise InputError(f"{image}: {file} leaves none of it")
        rows, columns = rows + top, columns + left
        box = np.s_[int(rows[0]) : int(rows[-1]) + 1, int(columns[0]) : int(columns[-1]) + 1]
        return box, inside[box]

    def cut(
        self, image_file: Path, image: np.ndarray, mask_file: Path, mask: Mask
    ) -> tuple[np.ndarray, Mask]:
        """Cuts the selected part from an image and its mask, after checking that they match."""
        with naming(mask_file):
            check_flat(mask)
        _check_same_size(image_file, image.shape, mask_file, mask.ids.shape)
        box, inside = self.locate(image_file, image.shape)
        return image[box], mask.within(box, inside)

    @functools.cached_property
    def _regions(self) -> list[Path]:
        return list_images(self.region) if self.region else []


def _check_same_size(
    image: Path, shape: tuple[int, ...], mask: Path, mask_shape: tuple[int, ...]
) -> None:
    if shape[:2] != mask_shape:
        raise InputError(
            f"{image}: its size is {shape[1]}x{shape[0]}, but that of {mask} is "
            f"{mask_shape[1]}x{mask_shape[0]}"
        )
