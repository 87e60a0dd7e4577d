"""The model that users hold: a fitted method, with their ids, input checks and tiling."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtex.backend import in_parallel
from jaxtex.core import plugins
from jaxtex.core.ids import id_text, label_type
from jaxtex.core.segmenter import DEFAULT_MEMORY, Request, Segmenter
from jaxtex.core.sources import ImageView, Region, Sink
from jaxtex.core.tiling import Tile
from jaxtex.errors import InputError, naming
from jaxtex.model import files
from jaxtex.model.html_summary import html_summary
from jaxtex.model.intensities import IntensityRange, as_image
from jaxtex.model.registry import segmenter_class
from jaxtex.plots.colours import class_colours

Classes = Iterable[int | str] | int | str | None
Pieces = Iterator[tuple[Region, np.ndarray]]


@runtime_checkable
class Validated(Protocol):
    """A segmenter whose fit measured each class's accuracy on held-out labels."""

    def estimated_accuracy(self) -> Sequence[float]: ...


@jax.jit
def _tile_result(segmenter: Segmenter, inputs: Any, request: Request) -> Array:
    """A tile's probabilities if they are asked for, and otherwise its class indices."""
    if not request.probabilities:
        return segmenter.tile_labels(inputs, request).astype(jnp.uint8)
    costs = request.restrict(segmenter.tile_costs(inputs, request))
    shares = jax.nn.softmax(-costs)
    # Rounding can give another class the same probability as the cheapest one. Raising the
    # cheapest to the next float keeps the argmax equal to the label.
    cheapest = jax.nn.one_hot(costs.argmin(-1), costs.shape[-1], dtype=bool)
    return jnp.where(cheapest, jnp.minimum(jnp.nextafter(shares, 2.0), 1.0), shares)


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
    """

    method: str
    segmenter: Segmenter
    ids: tuple[int, ...]
    names: tuple[str, ...]
    intensities: IntensityRange
    colour_ids: bool = False

    def segment(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
        out: Sink | None = None,
    ) -> Any:
        """The id of each pixel's class.

        Args:
          image: an array, or anything else with a shape, a type and NumPy slicing.
          classes: the ids or names of the only classes that may be chosen.
          memory: bytes of working memory. A larger image is done in tiles, with the same result,
            but for a few labels of af-plus.
          axes: the order of the image's axes, such as "CYX". The default is "YX" or "YXC".
          out: an (H, W) array to write to, such as a memory map.

        Returns:
          The (H, W) ids, in `out` if that is given.

        Raises:
          InputError: if the image is unlike the training images in its channels or units, or
            `classes` names one that the model lacks, or `axes` or `out` does not match the image.
        """
        view = self._conform(image, axes)
        _check_sink_holds(out, self.ids)
        pieces = self._labels(view, self._request(classes, memory))
        return _collect(pieces, view.shape[:2], label_type(self.ids), out)

    def probabilities(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
        out: Sink | None = None,
    ) -> Any:
        """The probability of each class at each pixel.

        Args:
          image: as in `segment`.
          classes: as in `segment`. The other classes get probability 0.
          memory: as in `segment`.
          axes: as in `segment`.
          out: an (H, W, K) array of floats to write to, such as a memory map.

        Returns:
          (H, W, K) float32 from 0 to 1, in the order of `ids`, in `out` if that is given. The
            argmax is `segment`'s choice.

        Raises:
          InputError: as in `segment`.
        """
        view = self._conform(image, axes)
        _check_sink_holds(out, [0.5])
        pieces = self._tile_results(view, self._request(classes, memory, probabilities=True))
        return _collect(pieces, (*view.shape[:2], len(self.ids)), np.float32, out)

    def label_tiles(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
    ) -> Pieces:
        """The result of `segment` piece by piece, for an image whose labels are too large to hold.

        Args:
          image: as in `segment`.
          classes: as in `segment`.
          memory: as in `segment`.
          axes: as in `segment`.

        Returns:
          An iterator of `((rows, columns), ids)`: two slices, and the (h, w) ids there. The pieces
            cover each pixel once.

        Raises:
          InputError: as in `segment`.
        """
        return self._labels(self._conform(image, axes), self._request(classes, memory))

    def probability_tiles(
        self,
        image: Any,
        classes: Classes = None,
        memory: int = DEFAULT_MEMORY,
        *,
        axes: str | None = None,
    ) -> Pieces:
        """The result of `probabilities` piece by piece.

        Args:
          image: as in `segment`.
          classes: as in `segment`.
          memory: as in `segment`.
          axes: as in `segment`.

        Returns:
          An iterator of `((rows, columns), values)`: two slices, and the (h, w, K) probabilities
            there. The pieces cover each pixel once.

        Raises:
          InputError: as in `segment`.
        """
        request = self._request(classes, memory, probabilities=True)
        return self._tile_results(self._conform(image, axes), request)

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
          A share from 0 to 1 for each id, or None if the method does not measure it.
        """
        if not isinstance(self.segmenter, Validated):
            return None
        return dict(zip(self.ids, self.segmenter.estimated_accuracy(), strict=True))

    def summary(self) -> dict[str, str]:
        """What the model is and what its fit chose, for people to read.

        Returns:
          A line of text under each of "method", "images", "classes" and the method's own headings.
        """
        known = self.intensities
        channels = {1: "grey", 3: "colour"}.get(known.channels, f"{known.channels} channels")
        return {
            "method": self.method,
            "images": f"{channels}, {known.dtype}, {known.low:g} to {known.high:g}",
            "classes": ", ".join(self._class_titles()),
            **self.segmenter.summary(),
        }

    def __repr__(self) -> str:
        lines = (f"  {key}: {value}" for key, value in self.summary().items())
        return "\n".join(["jaxtex.Model", *lines])

    def _repr_html_(self) -> str:
        colours = class_colours(self.ids, colour_ids=self.colour_ids)
        accuracy = list((self.estimated_accuracy() or {}).values())
        return html_summary(self.summary(), self._class_titles(), colours, accuracy)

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
        metadata = {
            "method": self.method,
            "ids": self.ids,
            "names": self.names,
            "colour_ids": self.colour_ids,
            "scale": dataclasses.asdict(self.intensities),
            "state": values,
        }
        files.write(path, metadata, arrays)

    def _conform(self, image: Any, axes: str | None) -> ImageView:
        return self.intensities.conform(as_image(image, axes, self.intensities.channels))

    def _request(self, classes: Classes, memory: int, *, probabilities: bool = False) -> Request:
        if memory <= 0:
            raise InputError(f"`memory` is a number of bytes above 0, not {memory}")
        return Request(self.allowed(classes), probabilities, float(memory))

    def _labels(self, image: ImageView, request: Request) -> Pieces:
        ids = np.array(self.ids, label_type(self.ids))
        return (
            (region, ids.take(indices)) for region, indices in self._tile_results(image, request)
        )

    def _tile_results(self, image: ImageView, request: Request) -> Pieces:
        def compute(tile: Tile) -> tuple[Region, np.ndarray]:
            return tile.region, np.asarray(_tile_result(self.segmenter, tile.inputs, request))[
                tile.keep
            ]

        return in_parallel(compute, self.segmenter.tiles(image, request))


def _check_sink_holds(out: Sink | None, values: Sequence[float]) -> None:
    """Refuses a sink whose type would silently wrap or round one of these values."""
    if isinstance(dtype := getattr(out, "dtype", None), np.dtype):
        for value, stored in zip(values, np.array(values).astype(dtype).tolist(), strict=True):
            if stored != value:
                raise InputError(f"`out` is {dtype}, which cannot hold {value}")


def _collect(pieces: Pieces, shape: tuple[int, ...], dtype: type, out: Sink | None) -> Any:
    """Writes pieces into `out`, or into a new array."""
    sink: Sink = np.empty(shape, dtype) if out is None else out
    if tuple(sink.shape) != shape:
        raise InputError(f"`out` has the shape {sink.shape}, but the result has {shape}")
    for region, values in pieces:
        sink[region] = values
    return sink


def load(path: str | os.PathLike, code_maps: Mapping[str, Callable] | None = None) -> Model:
    """Reads a model that `Model.save` wrote.

    Args:
      path: the file.
      code_maps: the functions of the user's own code maps, by name, unless a package that offers
        them is installed. Files hold no code.

    Returns:
      The model.

    Raises:
      InputError: if the file is not a model, is from a later jaxtex, or needs a method or a
        code map that is not installed.
      OSError: if it cannot be read.
    """
    with naming(path), plugins.providing(code_maps=code_maps or {}):
        metadata, arrays = files.read(path)
        try:
            method = metadata["method"]
            return Model(
                method,
                segmenter_class(method).restore(metadata["state"], arrays),
                tuple(metadata["ids"]),
                tuple(metadata["names"]),
                IntensityRange(**metadata["scale"]),
                metadata["colour_ids"],
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"the model file is damaged ({error!r})") from error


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
