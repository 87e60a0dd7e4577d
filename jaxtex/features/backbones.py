"""Pretrained networks as feature groups, and where their weights come from."""

import dataclasses
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxtex.errors import InputError
from jaxtex.features import convnext, dinov2
from jaxtex.features.layers import Parameters
from jaxtex.features.planes import Planes

FOLDER_VARIABLE = "JAXTEX_WEIGHTS"

_FILE = "model.safetensors"
_HOW_TO_PROVIDE = f"put that file in a folder and set {FOLDER_VARIABLE} to the folder"
_IMAGENET_MEAN = np.array([[[0.485, 0.456, 0.406]]], np.float32)
_IMAGENET_DEVIATION = np.array([[[0.229, 0.224, 0.225]]], np.float32)
_LOADING = threading.Lock()  # Lets one thread read or download weights while the others wait.


class MissingWeightsError(InputError):
    """A backbone's weights cannot be had, so that no image can be done."""


class _Network(NamedTuple):
    """An architecture, and its published weights on the Hugging Face Hub."""

    repository: str
    revision: str
    digest: str
    marker: tuple[str, tuple[int, ...]]  # The name and shape of a tensor that identifies it.
    strides: Mapping[str, int]
    parameters: Callable[[Mapping[str, np.ndarray]], Parameters]
    features: Callable[[Parameters, Array], dict[str, Array]]


NETWORKS = {
    "dinov2": _Network(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ("embeddings.patch_embeddings.projection.weight", (384, 3, 14, 14)),
        dict.fromkeys(dinov2.TAPS, 16),
        dinov2.parameters,
        functools.partial(dinov2.features, stride=16),
    ),
    "convnext": _Network(
        "timm/convnext_atto.d2_in1k",
        "435c0a8d02d5b872e90c8cde36887465982cb399",
        "0f70bc49f1896c8c15af857d2d1d418abfaf097a62b4e29a35e6e65b752f5953",
        ("stages.2.blocks.5.mlp.fc1.weight", (640, 160, 1, 1)),
        convnext.STRIDES,
        convnext.parameters,
        convnext.features,
    ),
}


@dataclasses.dataclass(frozen=True)
class Backbone:
    """A pretrained network. Its weights are read when it first runs.

    Attributes:
      name: the architecture, one of `NETWORKS`.
      digest: the SHA-256 of the weights' file.
      folder: where the user had that file, if it did not come from the Hub.
      zoom: how many times an image is enlarged before the network sees it.
    """

    name: str
    digest: str
    folder: str | None = None
    zoom: int = 1

    @classmethod
    def named(cls, choice: str | os.PathLike) -> Self:
        """The backbone with a name, or the one whose weights are in a folder.

        Args:
          choice: a name in `NETWORKS`, or a folder that holds `model.safetensors`.

        Returns:
          The backbone. Nothing is downloaded yet.

        Raises:
          InputError: if it is neither, or the file is damaged or holds another network.
        """
        if choice in NETWORKS:
            return cls(str(choice), NETWORKS[str(choice)].digest)
        file = Path(choice, _FILE).expanduser()
        if not file.is_file():
            raise InputError(
                f"the backbone is {', '.join(NETWORKS)}, none, or a folder that holds {_FILE}; "
                f"{os.fspath(choice)!r} is none of these"
            )
        tensors = _tensors(file)
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise InputError(f"{file}: some of these weights are NaN or infinite")
        for name, network in NETWORKS.items():
            if _has_layers_of(network, tensors):
                return cls(name, _digest(file), str(file.parent.absolute()))
        known = " nor ".join(network.repository for network in NETWORKS.values())
        raise InputError(f"{file}: these weights have the layers of neither {known}")

    @property
    def strides(self) -> dict[str, int]:
        """The name and the stride of each of its feature groups, from the first to the deepest."""
        taps = NETWORKS[self.name].strides.items()
        return {f"{self.name} {tap}": stride // self.zoom for tap, stride in taps}

    def compute(self, pixels: ArrayLike, planes: Planes) -> dict[str, Array]:
        """Each group's (F, h, w) features, for (H, W, C) pixels whose sides are multiples of 16."""
        return _compute(self.name, self.zoom, self.weights(), pixels, planes)

    def weights(self) -> Parameters:
        """The network's parameters, on the device.

        Raises:
          MissingWeightsError: as in `file`.
        """
        with _LOADING:
            return _weights(self.name, self.digest, self.folder, jax.default_device.value)

    def file(self) -> Path:
        """Finds the weights' file by its digest.

        Returns:
          The file from `folder`, or else from the folder that `JAXTEX_WEIGHTS` names, or else from
            the Hub's cache, into which it is downloaded if need be.

        Raises:
          MissingWeightsError: if no file with the digest is at hand or can be downloaded.
        """
        own = [Path(self.folder, _FILE)] if self.folder else []
        for file in [*own, *_users_files()]:
            if file.is_file() and _digest(file) == self.digest:
                return file
        if self.digest != NETWORKS[self.name].digest:
            raise MissingWeightsError(
                f"the model needs the {self.name} weights that were in {self.folder}, with the "
                f"SHA-256 {self.digest[:12]}...; {_HOW_TO_PROVIDE}"
            )
        file = _published(NETWORKS[self.name])
        if _digest(file) != self.digest:
            raise MissingWeightsError(
                f"{file.resolve()}: the download is damaged; delete it, and try again"
            )
        return file


@jax.jit(static_argnums=(0, 1))
def _compute(name: str, zoom: int, weights: Parameters, pixels: Array, planes: Planes) -> dict:
    image = (planes.rgb(pixels).clip(-0.5, 2) - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
    image = jax.image.resize(image, (zoom * len(image), zoom * image.shape[1], 3), "cubic")
    grids = NETWORKS[name].features(weights, image)
    return {f"{name} {tap}": grid.transpose(2, 0, 1) for tap, grid in grids.items()}


@functools.lru_cache(4)
def _weights(name: str, digest: str, folder: str | None, device: object) -> Parameters:
    """`device` keeps a copy apart for each default device."""
    parameters = NETWORKS[name].parameters(_tensors(Backbone(name, digest, folder).file()))
    with jax.ensure_compile_time_eval():  # The first use may be under `jit`.
        return jax.device_put(parameters)


def _has_layers_of(network: _Network, tensors: Mapping[str, np.ndarray]) -> bool:
    """Whether the network can run on these tensors. Its relatives share many of their names."""
    name, shape = network.marker
    # DINOv2 with registers has every layer of DINOv2, but would give wrong features without them.
    if np.shape(tensors.get(name, ())) != shape or "embeddings.register_tokens" in tensors:
        return False
    try:
        image = jax.ShapeDtypeStruct((16, 16, 3), np.float32)
        jax.eval_shape(network.features, network.parameters(tensors), image)
    except (KeyError, TypeError, ValueError):
        return False
    return True


def _users_files() -> list[Path]:
    """The weights at any depth in the user's folder. The smallest, quickest to check, are first."""
    folder = os.environ.get(FOLDER_VARIABLE)
    files = Path(folder).expanduser().rglob("*.safetensors") if folder else ()
    return sorted(filter(Path.is_file, files), key=lambda file: file.stat().st_size)


def _published(network: _Network) -> Path:
    """The published file, from the Hub's cache if it is there, and otherwise from the Hub."""
    import huggingface_hub as hub
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        """The client's progress bar, which it would show only on a terminal."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            shown = {"disable": False, "desc": f"downloading {network.repository}"}
            super().__init__(*arguments, **options | shown)

    where: dict[str, Any] = {"filename": _FILE, "revision": network.revision}
    if isinstance(cached := hub.try_to_load_from_cache(network.repository, **where), str):
        return Path(cached)
    try:
        # With no network, a download retries for half a minute and logs each try. This request
        # fails at once, and in silence.
        hub.get_hf_file_metadata(hub.hf_hub_url(network.repository, **where))
        return Path(hub.hf_hub_download(network.repository, **where, tqdm_class=Bar))
    except Exception as error:  # The client passes on the errors of its HTTP library too.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise MissingWeightsError(
            f"cannot download https://huggingface.co/{network.repository}/resolve/"
            f"{network.revision}/{_FILE} ({cause}); fetch it elsewhere, {_HOW_TO_PROVIDE}, "
            "or train with --backbone none (backbone=None in Python)"
        ) from error


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _tensors(file: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return {name: np.asarray(array, np.float32) for name, array in load_file(file).items()}
    except (AttributeError, TypeError) as error:  # NumPy lacks the type, such as an 8-bit float.
        raise InputError(f"{file}: save these weights as 16-bit or 32-bit floats") from error
    except SafetensorError as error:
        raise InputError(f"{file}: not a safetensors file, or a truncated one ({error})") from error
