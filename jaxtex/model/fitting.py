"""Training: checks what the user brings, and hands it to a method."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxtex import limits
from jaxtex.core.ids import UNLABELLED, id_text
from jaxtex.core.segmenter import Examples, Segmenter
from jaxtex.errors import InputError, naming
from jaxtex.limits import row_chunks
from jaxtex.model import pixel_sizes
from jaxtex.model.intensities import IntensityRange, as_image
from jaxtex.model.model import Model
from jaxtex.model.registry import DEFAULT_METHOD, checked_settings, segmenter_class
from jaxtex.progress import Progress, silent


def fit_textures(
    textures: Mapping[str, Any],
    method: str = DEFAULT_METHOD,
    *,
    axes: str | None = None,
    pixel_size: float | None = None,
    sources: Mapping[str, Sequence[object]] | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Model:
    """Trains on samples of each texture. The ids are 1..K in the order of `sorted(textures)`.

    Args:
      textures: a list of images, or one image, for each class name.
      method: one of `jaxtex.METHODS`.
      axes: the order of each image's axes, such as "CYX". The default is "YX" or "YXC".
      pixel_size: the side of a pixel in micrometres. The model keeps it, and `jaxtex segment` names
        the images whose own differs.
      sources: what to call each image in error messages.
      progress: wraps long loops; pass `jaxtex.progress.bars` to see them.
      **settings: the method's own, and `seed`.

    Returns:
      The trained model.

    Raises:
      InputError: if an image, a label or a setting cannot be used, or there is only one class.
    """
    names, pixel_size = sorted(textures), pixel_sizes.checked(pixel_size)
    _check_class_count(len(names))
    images, indices = [], []
    descriptions: list[object] = []
    for index, name in enumerate(names):
        samples = _as_list(textures[name])
        is_one_array = samples and samples[0] is textures[name]
        if is_one_array and not axes and np.shape(samples[0])[2:] > (4,):
            raise InputError(f"class {name!r} could be one image or a stack; pass a list of images")
        if not samples:
            raise InputError(f"class {name!r} has no samples")
        images += samples
        indices += [index] * len(samples)
        descriptions += (
            sources[name] if sources else [f"{name!r}[{n}]" for n in range(len(samples))]
        )
    intensities, pixels = _in_common_units(images, descriptions, axes)
    labels = [
        np.broadcast_to(np.int16(index), image.shape[:2])
        for image, index in zip(pixels, indices, strict=True)
    ]
    examples = Examples(pixels, labels, len(names), samples=True)
    ids = tuple(range(1, len(names) + 1))
    segmenter = _fit(method, settings, progress, examples)
    return Model(method, segmenter, ids, tuple(map(str, names)), intensities, pixel_size=pixel_size)


def fit(
    images: Any,
    masks: Any,
    ignore: int | None = None,
    method: str = DEFAULT_METHOD,
    *,
    names: Mapping[int, str] | None = None,
    colour_ids: bool = False,
    axes: str | None = None,
    pixel_size: float | None = None,
    sources: Sequence[object] | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Model:
    """Trains on images with dense masks or scribbles. The masks' values become the ids.

    Args:
      images: a list or a stack of images, or one image.
      masks: an (H, W) array of whole numbers for each image.
      ignore: the value of unlabelled pixels, such as 0 for scribbles. By default there is none.
      method: one of `jaxtex.METHODS`.
      names: a name for any of the ids.
      colour_ids: whether the ids are colours, as `read_labels` gives them for an RGB mask. Figures
        and the commands' label files then show each class in its own colour.
      axes: the order of each image's axes, such as "CYX". The default is "YX" or "YXC".
      pixel_size: the side of a pixel in micrometres. The model keeps it, and `jaxtex segment` names
        the images whose own differs.
      sources: what to call each image in error messages.
      progress: wraps long loops; pass `jaxtex.progress.bars` to see them.
      **settings: the method's own, and `seed`.

    Returns:
      The trained model.

    Raises:
      InputError: if an image, a label or a setting cannot be used, or there is only one class.
    """
    pixel_size = pixel_sizes.checked(pixel_size)
    stacked = not isinstance(masks, Sequence) and np.ndim(masks) == 3
    images, masks = _as_list(images, stacked), _as_list(masks, stacked)
    ignore = None if ignore is None else int(ignore)
    if not images or len(images) != len(masks):
        raise InputError(f"each image needs a mask: got {len(images)} and {len(masks)}")
    sources = sources or [f"image {n}" for n in range(len(images))]
    intensities, pixels = _in_common_units(images, sources, axes)
    masks = [np.asarray(mask) for mask in masks]
    found: set[int] = set()
    for image, mask, source in zip(pixels, masks, sources, strict=True):
        with naming(source):
            found |= _mask_values(mask, image.shape[:2])
    ids = tuple(sorted(found - {ignore}))
    with naming(sources[0] if len(sources) == 1 else f"{sources[0]} and the others"):
        _check_class_count(len(ids))
    examples = Examples(pixels, [_class_indices(mask, ids, ignore) for mask in masks], len(ids))
    class_names = tuple((names or {}).get(id_) or id_text(id_, colour_ids) for id_ in ids)
    segmenter = _fit(method, settings, progress, examples)
    return Model(method, segmenter, ids, class_names, intensities, colour_ids, pixel_size)


def _fit(
    method: str, settings: dict[str, Any], progress: Progress, examples: Examples
) -> Segmenter:
    return segmenter_class(method).fit(examples, checked_settings(method, settings), progress)


def _as_list(arrays: Any, stacked: bool = False) -> list:
    """A list of the arrays in a sequence or a stack. A single array becomes a list of one."""
    many = stacked or isinstance(arrays, Sequence) or len(np.shape(arrays)) == 4
    return list(arrays) if many else [arrays]


def _check_class_count(count: int) -> None:
    if count < 2:
        raise InputError(f"training needs at least two classes, but found {('none', 'one')[count]}")
    if count > limits.MAX_CLASSES:
        raise InputError(f"{count} classes is past the limit of {limits.MAX_CLASSES}")


def _in_common_units(
    images: list, sources: Sequence[object], axes: str | None
) -> tuple[IntensityRange, list[np.ndarray]]:
    """The intensity range of the images, and each image converted to its type and channels."""
    checked, conformed = [], []
    for image, source in zip(images, sources, strict=True):
        with naming(source):
            checked.append(as_image(image, axes))
    intensities = IntensityRange.of(checked)
    for view, source in zip(checked, sources, strict=True):
        with naming(source):
            conformed.append(intensities.conform(view, training=True).read())
    return intensities, conformed


def _mask_values(mask: np.ndarray, shape: tuple[int, ...]) -> set[int]:
    """The distinct values of a mask, after checking its shape and that they are whole numbers."""
    if mask.shape != shape:
        raise InputError(f"the image's size is {shape}, but its mask's is {mask.shape}")
    values = np.unique(np.concatenate([np.unique(mask[rows]) for rows in row_chunks(shape)]))
    if mask.dtype.kind not in "biuf" or not (np.isfinite(values) & (values % 1 == 0)).all():
        raise InputError("the mask has values that are not whole numbers")
    return {int(value) for value in values}


def _class_indices(mask: np.ndarray, ids: tuple[int, ...], ignore: int | None) -> np.ndarray:
    """Replaces each id in a mask by its index in `ids`, and `ignore` by `UNLABELLED`."""
    indices = np.empty(mask.shape, np.int16)
    for rows in row_chunks(mask.shape):
        indices[rows] = np.searchsorted(ids, mask[rows])
    if ignore is not None:
        indices[mask == ignore] = UNLABELLED
    return indices
