"""The model that users hold: a fitted method, with their ids, input checks and tiling."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtex.core import plugins
from jaxtex.core.ids import id_text, label_type
from jaxtex.core.segmenter import (
    DEFAULT_MEMORY,
    Estimate,
    NoveltyAware,
    Request,
    Segmenter,
    Validated,
)
from jaxtex.core.sources import ImageView, Sink
from jaxtex.errors import InputError, naming
from jaxtex.features.groups import FeatureGroup
from jaxtex.model import files, pixel_sizes
from jaxtex.model.html_summary import html_summary
from jaxtex.model.inference import Pieces, checked_sink, collect, tile_results
from jaxtex.model.intensities import IntensityRange, as_image
from jaxtex.model.migrations import upgraded
from jaxtex.model.registry import segmenter_class
from jaxtex.plots.colours import class_colours

Classes = Iterable[int | str] | int | str | None
OwnFeatures = Mapping[str, FeatureGroup] | Iterable[FeatureGroup] | FeatureGroup

ACCURACY = "estimated accuracy"
"""The heading of the classes' accuracies, in `Model.summary` and in tables."""


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """A trained model, from `fit`, `fit_textures` or `load`.

    Attributes:
      method: the method's name.
      segmenter: the method itself. Its `costs` and `labels` are pure, for `jit` and `vmap`.
      ids: the user's id of each class, ascending.
      names: the name of each class.
      intensities: the type, channels and range of the training images.
      colour_ids: whether the ids are colours, 0xRRGGBB.
      pixel_size: the side of a training image's pixel in micrometres, if that is known.
    """

    method: str
    segmenter: Segmenter
    ids: tuple[int, ...]
    names: tuple[str, ...]
    intensities: IntensityRange
    colour_ids: bool = False
    pixel_size: float | None = None

    def segment(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
        out: Sink | None = None,
        novelty: Sink | None = None,
    ) -> Any:
        """The id of each pixel's class.

        Args:
          image: an array, or anything else with a shape, a type and NumPy slicing.
          classes: the ids or names of the only classes that may be chosen.
          memory: bytes of working memory. A larger image is done in tiles, with the same result,
            but for a few labels of af-plus.
          axes: the order of the image's axes, such as "CYX". The default is "YX" or "YXC".
          out: an (H, W) array to write to, such as a memory map.
          novelty: an (H, W) array of floats, which gets the result of `Model.novelty` in the same
            pass over the image.

        Returns:
          The (H, W) ids, in `out` if that is given.

        Raises:
          InputError: if the image is unlike the training images in its channels or units, or
            `classes` names one that the model lacks, or `axes`, `out` or `novelty` does not match
            the image, or `novelty` is given to a model that cannot tell it.
        """
        view = self._conform(image, axes)
        out = checked_sink(out, view.shape[:2], label_type(self.ids), self.ids)
        return collect(self._as_ids(self._pieces(view, classes, memory, novelty)), out)

    def probabilities(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
        out: Sink | None = None,
        novelty: Sink | None = None,
    ) -> Any:
        """The probability of each class at each pixel.

        Args:
          image: as in `segment`.
          classes: as in `segment`. The other classes get probability 0.
          memory: as in `segment`.
          axes: as in `segment`.
          out: an (H, W, K) array of floats to write to, such as a memory map.
          novelty: as in `segment`.

        Returns:
          (H, W, K) float32 from 0 to 1, in the order of `ids`, in `out` if that is given. The
            argmax is `segment`'s choice.

        Raises:
          InputError: as in `segment`.
        """
        view = self._conform(image, axes)
        out = checked_sink(out, (*view.shape[:2], len(self.ids)), np.float32)
        return collect(self._pieces(view, classes, memory, novelty, probabilities=True), out)

    def novelty(
        self,
        image: Any,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
        out: Sink | None = None,
    ) -> Any:
        """How unlike the training images each pixel's surroundings are.

        Args:
          image: as in `segment`.
          memory: as in `segment`.
          axes: as in `segment`.
          out: an (H, W) array of floats to write to, such as a memory map.

        Returns:
          (H, W) float32, in `out` if that is given. Over 1 is unlike anything in training.

        Raises:
          InputError: as in `segment`, and if `novelty_known` is false.
        """
        view = self._conform(image, axes)
        out = checked_sink(out, view.shape[:2], np.float32)
        for _ in self._pieces(view, None, memory, out):
            pass
        return out

    @property
    def novelty_known(self) -> bool:
        """Whether the model can tell novelty."""
        return isinstance(self.segmenter, NoveltyAware) and self.segmenter.novelty_known

    def label_tiles(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
        novelty: Sink | None = None,
    ) -> Pieces:
        """The result of `segment` piece by piece, for an image whose labels are too large to hold.

        Args:
          image: as in `segment`.
          classes: as in `segment`.
          memory: as in `segment`.
          axes: as in `segment`.
          novelty: as in `segment`. Each piece's part is written before the piece is yielded.

        Returns:
          An iterator of `((rows, columns), ids)`: two slices, and the (h, w) ids there. The pieces
            cover each pixel once.

        Raises:
          InputError: as in `segment`.
        """
        return self._as_ids(self._pieces(self._conform(image, axes), classes, memory, novelty))

    def probability_tiles(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
        novelty: Sink | None = None,
    ) -> Pieces:
        """The result of `probabilities` piece by piece.

        Args:
          image: as in `segment`.
          classes: as in `segment`.
          memory: as in `segment`.
          axes: as in `segment`.
          novelty: as in `segment`. Each piece's part is written before the piece is yielded.

        Returns:
          An iterator of `((rows, columns), values)`: two slices, and the (h, w, K) probabilities
            there. The pieces cover each pixel once.

        Raises:
          InputError: as in `segment`.
        """
        view = self._conform(image, axes)
        return self._pieces(view, classes, memory, novelty, probabilities=True)

    def allowed(self, classes: Classes) -> np.ndarray:
        """Turns ids or names into the mask that `segmenter.labels` and `segmenter.costs` take.

        Args:
          classes: ids, names, or ids as text, such as "7" or "#ff0000". None stands for all.

        Returns:
          (K,) bool, in the order of `ids`.

        Raises:
          InputError: if the model lacks one of them, or there are none.
        """
        if classes is None:
            return np.ones(len(self.ids), bool)
        spellings = self.ids, [id_text(id_, self.colour_ids) for id_ in self.ids], self.names
        indices = {key: index for keys in spellings for index, key in enumerate(keys)}
        allowed = np.zeros(len(self.ids), bool)
        for wanted in [classes] if isinstance(classes, str | int | np.integer) else classes:
            key = wanted if isinstance(wanted, str) else np.asarray(wanted).item()
            if key not in indices:
                known = ", ".join(self._class_titles())
                raise InputError(f"the model has no class {key}; it has {known}")
            allowed[indices[key]] = True
        if not allowed.any():
            raise InputError("`classes` is empty")
        return allowed

    def estimated_accuracy(self) -> dict[int, float] | None:
        """Each class's accuracy on training labels that the fit held out.

        Returns:
          A share from 0 to 1 for each id that had enough held-out pixels. None if no id had, or
            the method does not measure it. `summary` says what it was measured on.
        """
        if (estimate := self._estimate) is None:
            return None
        shares = zip(self.ids, estimate.accuracy, strict=True)
        return {id_: share for id_, share in shares if share is not None} or None

    @property
    def accuracy_texts(self) -> list[str]:
        """Each class's estimated accuracy, as "95.0%" or "-". Empty if there is no estimate."""
        shares = self._estimate.accuracy if self._estimate else ()
        return ["-" if share is None else f"{share:.1%}" for share in shares]

    @property
    def _estimate(self) -> Estimate | None:
        return self.segmenter.estimate if isinstance(self.segmenter, Validated) else None

    def summary(self) -> dict[str, str]:
        """What the model is and what its fit chose, for people to read.

        Returns:
          A line of text under each of "method", "images", "classes" and the method's own headings.
            Where they are known, there are also "pixel size", "estimated accuracy" and
            "accuracy measured on".
        """
        known = self.intensities
        channels = {1: "grey", 3: "colour"}.get(known.channels, f"{known.channels} channels")
        lines = {
            "method": self.method,
            "images": f"{channels}, {known.dtype}, {known.low:g} to {known.high:g}",
            **({"pixel size": pixel_sizes.as_text(self.pixel_size)} if self.pixel_size else {}),
            "classes": ", ".join(self._class_titles()),
            **self.segmenter.summary(),
        }
        if estimate := self._estimate:
            shares = zip(self.names, self.accuracy_texts, strict=True)
            lines[ACCURACY] = ", ".join(f"{name}: {share}" for name, share in shares)
            lines["accuracy measured on"] = estimate.basis
        return lines

    def __repr__(self) -> str:
        lines = (f"  {key}: {value}" for key, value in self.summary().items())
        return "\n".join(["jaxtex.Model", *lines])

    def _repr_html_(self) -> str:
        colours = class_colours(self.ids, colour_ids=self.colour_ids)
        lines = {key: value for key, value in self.summary().items() if key != ACCURACY}
        return html_summary(lines, self._class_titles(), colours, self.accuracy_texts)

    def _class_titles(self) -> list[str]:
        return [
            name if name == str(id_) or self.colour_ids else f"{id_} {name}"
            for id_, name in zip(self.ids, self.names, strict=True)
        ]

    def save(self, path: str | os.PathLike) -> None:
        """Writes the model to one file, atomically.

        Args:
          path: the file, which is replaced if it exists. No suffix is added.

        Raises:
          OSError: if it cannot be written.
        """
        values, arrays = self.segmenter.state()
        metadata: dict[str, Any] = {
            "method": self.method,
            "ids": self.ids,
            "names": self.names,
            "colour_ids": self.colour_ids,
            "scale": dataclasses.asdict(self.intensities),
            "state": values,
        }
        if self.pixel_size is not None:
            metadata["pixel_size"] = self.pixel_size
        files.write(path, metadata, arrays)

    def _conform(self, image: Any, axes: str | None) -> ImageView:
        return self.intensities.conform(as_image(image, axes, self.intensities.channels))

    def _pieces(
        self,
        image: ImageView,
        classes: Classes,
        memory: int,
        novelty: Sink | None,
        *,
        probabilities: bool = False,
    ) -> Pieces:
        """Checks what is asked at once, and leaves the work to the iterator that it returns."""
        if memory <= 0:
            raise InputError(f"`memory` is a number of bytes above 0, not {memory}")
        if novelty is not None:
            if not self.novelty_known:
                raise InputError(
                    f"this {self.method} model cannot tell novelty; train a new one with af-plus"
                )
            checked_sink(novelty, image.shape[:2], np.float32, name="novelty")
        request = Request(self.allowed(classes), probabilities, float(memory), novelty is not None)
        return tile_results(self.segmenter, image, request, novelty)

    def _as_ids(self, pieces: Pieces) -> Pieces:
        ids = np.array(self.ids, label_type(self.ids))
        return ((region, ids.take(indices)) for region, indices in pieces)


def load(
    path: str | os.PathLike,
    code_maps: Mapping[str, Callable] | None = None,
    *,
    features: OwnFeatures | None = None,
) -> Model:
    """Reads a model that `Model.save` wrote.

    Args:
      path: the file.
      code_maps: the functions of the user's own code maps, by name, unless a package that offers
        them is installed. Files hold no code.
      features: likewise, the user's own `FeatureGroup`s, as a list or by name.

    Returns:
      The model.

    Raises:
      InputError: if the file is not a model, is from a later jaxtex, or needs a method, a code
        map or a feature group that is neither given nor installed.
      OSError: if it cannot be read.
    """
    groups = _by_name(features or ())
    with naming(path), plugins.providing(code_maps=code_maps or {}, features=groups):
        metadata, arrays = files.read(path)
        try:
            metadata, arrays = upgraded(metadata, arrays)
            method = metadata["method"]
            return Model(
                method,
                segmenter_class(method).restore(metadata["state"], arrays),
                tuple(metadata["ids"]),
                tuple(metadata["names"]),
                IntensityRange(**metadata["scale"]),
                metadata["colour_ids"],
                pixel_sizes.checked(metadata.get("pixel_size")),
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"the model file is damaged ({error!r})") from error


def _by_name(features: Any) -> dict[str, FeatureGroup]:
    if isinstance(features, Mapping):
        named = dict(features)
    else:
        groups = features if isinstance(features, Iterable) else [features]
        named = {getattr(group, "name", ""): group for group in groups}
    if not all(isinstance(group, FeatureGroup) for group in named.values()):
        raise InputError("`features` must hold `jaxtex.FeatureGroup`s, in a list or by name")
    return named


def uncertainty(probabilities: Float[np.ndarray, "H W K"]) -> Float[np.ndarray, "H W"]:
    """How close the two likeliest classes are at each pixel: 0 is sure, 1 is a tie.

    Args:
      probabilities: (H, W, K), from `Model.probabilities`.

    Returns:
      (H, W) from 0 to 1: one minus the gap between the two largest probabilities.

    >>> uncertainty(np.array([[[1.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.75, 0.25, 0.0]]])).tolist()
    [[0.0, 1.0, 0.5]]
    """
    ranked = np.sort(probabilities, -1)
    return 1 - (ranked[..., -1] - ranked[..., -2])
