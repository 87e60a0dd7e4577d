"""The contract that every method meets.

A method sees images as (H, W, C) arrays in the type and units of its training images, and classes
as indices 0..K-1. The user's own ids, input checks and files are handled once for all methods, by
`jaxtex.Model`.
"""

import abc
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Integer

from jaxtex import backend
from jaxtex.core import tiling
from jaxtex.core.sources import ImageView
from jaxtex.core.tiling import Tile
from jaxtex.progress import Progress

DEFAULT_MEMORY = 2**30
"""Bytes of working memory, beside the image and the result."""

_BYTES_PER_PIXEL = 800  # The memory that `Segmenter.tiles` assumes a method's features to take.


@dataclasses.dataclass(frozen=True)
class Examples:
    """Checked training data.

    Attributes:
      images: (H, W, C) arrays that share a type and a channel count, but not a size.
      labels: an (H, W) int16 array for each image, of class indices, or -1 where unlabelled.
      classes: the number of classes, at least 2. Each has a labelled pixel.
      samples: whether each image is a sample of one class, so that none shows a boundary.
    """

    images: Sequence[np.ndarray]
    labels: Sequence[np.ndarray]
    classes: int
    samples: bool = False

    def by_class(self) -> list[list[np.ndarray]]:
        """A list of images for each class. It is meaningful only if `samples` is true."""
        groups: list[list[np.ndarray]] = [[] for _ in range(self.classes)]
        for image, labels in zip(self.images, self.labels, strict=True):
            groups[labels[0, 0]].append(image)
        return groups


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Request:
    """What is asked of a method.

    Attributes:
      allowed: for each class, whether it may be chosen. A single value stands for all classes.
      probabilities: whether costs are wanted. If not, only `tile_labels` is called.
      memory: the bytes of working memory that the tiles in progress may take together.
      novelty: whether `tile_novelty` is called as well, for a method that has it.
    """

    allowed: Any = True
    probabilities: bool = dataclasses.field(default=False, metadata={"static": True})
    memory: Any = float(DEFAULT_MEMORY)
    novelty: bool = dataclasses.field(default=False, metadata={"static": True})

    def allowed_among(self, classes: int) -> Bool[Array, " K"]:
        """`allowed` as one value for each class, given the number of classes."""
        return jnp.broadcast_to(self.allowed, (classes,))

    def restrict(self, costs: Float[Array, "*B K"]) -> Float[Array, "*B K"]:
        """Gives an infinite cost to the classes that are not allowed."""
        return jnp.where(jnp.broadcast_to(self.allowed, costs.shape), costs, jnp.inf)


@dataclasses.dataclass(frozen=True)
class Estimate:
    """The accuracy that a fit measured on labels that it held out.

    Attributes:
      accuracy: for each class, the share of its held-out pixels that were labelled right, or None
        if there were too few to tell.
      basis: what it was measured on, for people to read, such as "4 held-out images".
    """

    accuracy: tuple[float | None, ...]
    basis: str


@runtime_checkable
class Validated(Protocol):
    """A segmenter whose fit may have estimated its accuracy."""

    @property
    def estimate(self) -> Estimate | None:
        """The estimate, or None if no labels could be held out."""


@runtime_checkable
class NoveltyAware(Protocol):
    """A segmenter that may be able to tell how unlike its training images a pixel is."""

    @property
    def novelty_known(self) -> bool:
        """Whether this fit recorded what `tile_novelty` needs."""

    def tile_novelty(self, inputs: Any) -> Float[Array, "H W"]:
        """Each pixel's novelty, where over 1 is unlike anything in training.

        It must work under `jit`. The tile was prepared for a request whose `novelty` is true.
        """


@dataclasses.dataclass(frozen=True)
class SeedOnly:
    """The settings of a method that has none of its own."""

    seed: int = 0


class Segmenter(abc.ABC):
    """A fitted method in which a pixel's costs depend only on the pixels within `reach` of it.

    A subclass defines `fit`, `reach`, `tile_costs`, `state` and `restore`. It is a frozen dataclass
    registered with `jax.tree_util.register_dataclass`, so that it passes through `jit`. A cost is
    a negative log-probability, up to a constant for each pixel.
    """

    Settings: ClassVar[type] = SeedOnly
    """A frozen dataclass of the keyword arguments that `jaxtex.fit` takes, `seed` among them."""

    @classmethod
    @abc.abstractmethod
    def fit(cls, examples: Examples, settings: Any, progress: Progress) -> Self:
        """Trains the method.

        Args:
          examples: the training images and their class indices.
          settings: an instance of the class's `Settings`.
          progress: wraps long loops, as in `for item in progress(items, "description")`.

        Returns:
          The fitted method.
        """

    @property
    @abc.abstractmethod
    def reach(self) -> float:
        """How many pixels away, along either axis, a pixel can still change another's costs."""

    @abc.abstractmethod
    def tile_costs(self, inputs: Any, request: Request) -> Float[Array, "H W K"]:
        """The cost of each class at each pixel of a tile. It must work under `jit`.

        Args:
          inputs: the tile's (H, W, C) pixels, in the type of the training images. They include a
            margin of `reach`, which is reflected where the image ends.
          request: what is asked. The caller rules out the classes that are not allowed, so most
            methods need not look at it.

        Returns:
          (H, W, K) costs, where lower is likelier. The caller drops those of the margin.
        """

    @abc.abstractmethod
    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What `Model.save` writes: a dict of JSON values, and a dict of NumPy arrays."""

    @classmethod
    @abc.abstractmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuilds the fitted method from the two dicts that `state` returned."""

    def summary(self) -> dict[str, str]:
        """What the fit chose, for people to read."""
        return {}

    def tile_labels(self, inputs: Any, request: Request) -> Integer[Array, "H W"]:
        """The cheapest allowed class at each pixel. A method may override this to go faster."""
        return request.restrict(self.tile_costs(inputs, request)).argmin(-1)

    def tiles(self, image: ImageView, request: Request) -> Iterator[Tile]:
        """Cuts an image into tiles that fit the request's memory."""
        per_pixel = (_BYTES_PER_PIXEL + 12 * np.size(request.allowed)) * backend.calls_at_once()
        return tiling.with_margins(image, tiling.side_within(request.memory, per_pixel), self.reach)

    def whole(self, image: Array, request: Request) -> Tile:
        """One tile that covers an (H, W, C) image. It must work under `jit`."""
        return tiling.with_margin(image, tiling.all_of(image), image.shape[:2], self.reach)

    def costs(self, image: ArrayLike, allowed: ArrayLike | None = None) -> Float[Array, "H W K"]:
        """The cost of each class at each pixel. Works under `jit` and `vmap`.

        Args:
          image: (H, W) or (H, W, C), in the type and channels of the training images.
          allowed: (K,) bool, the classes that may be chosen. By default, all may.

        Returns:
          (H, W, K) negative log-probabilities, up to a constant for each pixel. A class that is not
          allowed costs infinity.
        """
        request = Request(True if allowed is None else allowed, probabilities=True)
        tile = self.whole(jnp.atleast_3d(image), request)
        return request.restrict(self.tile_costs(tile.inputs, request))[tile.keep]

    def labels(self, image: ArrayLike, allowed: ArrayLike | None = None) -> Integer[Array, "H W"]:
        """The cheapest class at each pixel. Works under `jit` and `vmap`.

        Args:
          image: (H, W) or (H, W, C), in the type and channels of the training images.
          allowed: (K,) bool, the classes that may be chosen. By default, all may.

        Returns:
          (H, W) class indices from 0 to K - 1, which are positions in `Model.ids`.
        """
        request = Request(True if allowed is None else allowed)
        tile = self.whole(jnp.atleast_3d(image), request)
        return self.tile_labels(tile.inputs, request)[tile.keep]


class GlobalSegmenter(Segmenter):
    """A method in which any pixel can change any other's costs, so that no margin is enough.

    A subclass defines `tiles` and `whole` in place of `reach`. They do the work that needs the
    whole image, and put its results in each tile's inputs, which `tile_costs` then receives.
    """

    @property
    def reach(self) -> float:
        return math.inf

    @abc.abstractmethod
    def tiles(self, image: ImageView, request: Request) -> Iterator[Tile]:
        """Prepares an image, and yields tiles whose costs are those of the whole image."""

    @abc.abstractmethod
    def whole(self, image: Array, request: Request) -> Tile:
        """Prepares an (H, W, C) image as one tile. It must work under `jit`."""
