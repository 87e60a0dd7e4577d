import hashlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file

from jaxtex.errors import InputError
from jaxtex.features import backbones, convnext, dinov2
from jaxtex.features.backbones import FOLDER_VARIABLE, NETWORKS, Backbone, MissingWeightsError
from jaxtex.features.planes import Planes
from tests.fixtures.backbones.make_reference import REFERENCE, made_image, sample

# Fetches the weights, as a user's script would, and prints only the message of a refusal.
FETCH = """
import sys
from jaxtex.features.backbones import Backbone, MissingWeightsError
try:
    print(Backbone.named("convnext").file())
except MissingWeightsError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize("stride", [14, 16])
def test_dinov2_equals_transformers(weights, stride):
    run = jax.jit(dinov2.features, static_argnums=2)
    grids = run(Backbone.named("dinov2").weights(), made_image(), stride)
    for tap in dinov2.TAPS:
        assert grids[tap].shape == (112 // stride, 560 // stride, 384)
        expected = np.load(REFERENCE)[f"dinov2 {stride} {tap}"]
        assert_allclose(sample(grids[tap]), expected, rtol=0, atol=1e-3)


def test_convnext_equals_timm(weights):
    grids = jax.jit(convnext.features)(Backbone.named("convnext").weights(), made_image())
    for tap, stride in convnext.STRIDES.items():
        assert grids[tap].shape[:2] == (112 // stride, 560 // stride)
        expected = np.load(REFERENCE)[f"convnext {tap}"]
        assert_allclose(sample(grids[tap]), expected, rtol=0, atol=1e-3)


def test_pixels_reach_the_network_standardised_as_imagenet_is(weights):
    mean, deviation = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    pixels = 255 * (made_image() * deviation + mean)
    opponents = np.float32([[0.299, 1, -0.5], [0.587, -1, -0.5], [0.114, 0, 1]])
    planes = Planes(opponents, np.zeros(3, np.float32))
    for name, grid in Backbone.named("convnext").compute(jnp.asarray(pixels), planes).items():
        expected = np.load(REFERENCE)[name]
        assert_allclose(sample(grid.transpose(1, 2, 0)), expected, rtol=0, atol=1e-3)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder for weights. None are remembered from other tests."""
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    backbones._weights.cache_clear()
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"


@pytest.fixture
def tensors(weights):
    return load_file(weights["convnext"])


def saved(tensors, folder, dtype=np.float32):
    save_file({k: v.astype(dtype) for k, v in tensors.items()}, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("name", NETWORKS)
def test_a_folder_is_known_by_its_layers_and_its_digest(weights, folder, name):
    (folder / "model.safetensors").symlink_to(weights[name])
    digest = hashlib.sha256(weights[name].read_bytes()).hexdigest()
    assert Backbone.named(folder) == Backbone(name, digest, str(folder))
    assert Backbone.named(name) == Backbone(name, digest)
    assert Backbone.named(str(folder)).file() == folder / "model.safetensors"


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_16_bit_weights_are_read_as_float32(tensors, folder, dtype):
    backbone = Backbone.named(saved(tensors, folder, dtype))
    assert backbone.digest != NETWORKS["convnext"].digest
    rounded = {name: tensor.astype(dtype).astype(np.float32) for name, tensor in tensors.items()}
    for got, expected in zip(
        *map(jax.tree.leaves, (backbone.weights(), convnext.parameters(rounded))), strict=True
    ):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stages.2.blocks.5.mlp.fc1.weight": None}, "neither"),
        ({"stages.0.blocks.0.gamma": None}, "neither"),
        ({"stem.0.weight": np.zeros((40, 1, 4, 4))}, "neither"),
        ({"stem.0.bias": np.full(40, np.nan)}, "NaN"),
    ],
)
def test_another_network_is_refused(tensors, folder, changes, cause):
    changed = {name: tensor for name, tensor in (tensors | changes).items() if tensor is not None}
    with pytest.raises(InputError, match=f"mine.model.safetensors: .*{cause}"):
        Backbone.named(saved(changed, folder))


def test_dinov2_with_registers_is_refused(weights, folder):
    tensors = load_file(weights["dinov2"]) | {"embeddings.register_tokens": np.zeros((1, 4, 384))}
    with pytest.raises(InputError, match="neither"):
        Backbone.named(saved(tensors, folder))


def test_8_bit_floats_are_refused(folder):
    with pytest.raises(InputError, match=r"model\.safetensors: "):
        Backbone.named(saved({"a": np.zeros(3)}, folder, jnp.float8_e4m3fn))


@pytest.mark.parametrize("length", [0, 5, 40, -1])
def test_a_truncated_file_is_refused(folder, length):
    file = saved({"a": np.zeros(100)}, folder) / "model.safetensors"
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(InputError, match=r"model.safetensors: .*truncated"):
        Backbone.named(folder)


def test_an_unknown_name_or_an_empty_folder_is_refused(folder):
    for choice in ("resnet", folder):
        with pytest.raises(InputError, match="dinov2, convnext, none, or a folder that holds"):
            Backbone.named(choice)


def test_own_weights_that_moved_are_found_only_by_their_digest(
    tensors, folder, tmp_path, monkeypatch
):
    backbone = Backbone.named(saved(tensors, folder, np.float16))
    (tmp_path / "store/deep").mkdir(parents=True)
    moved = (folder / "model.safetensors").rename(tmp_path / "store/deep/renamed.safetensors")
    (tmp_path / "store/broken.safetensors").symlink_to("absent")
    saved({"a": np.zeros(3)}, tmp_path / "store")
    saved(tensors, folder)  # Other weights take their place, and then the folder goes.
    for _ in range(2):
        with pytest.raises(MissingWeightsError, match=f"mine.*{backbone.digest[:12]}.*JAXTEX_W"):
            backbone.weights()
        shutil.rmtree(folder, ignore_errors=True)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "store"))
    assert backbone.file() == moved


def test_published_weights_need_not_stay_in_their_folder(weights, folder, monkeypatch):
    monkeypatch.setattr(backbones, "_published", lambda network: weights["convnext"])
    gone = Backbone("convnext", NETWORKS["convnext"].digest, str(folder / "gone"))
    assert gone.file() == weights["convnext"]


@pytest.fixture
def fetch(tmp_path):
    """Runs `FETCH` with an empty cache, and a Hub at a port of this machine."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", FOLDER_VARIABLE))}
    kept |= {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    kept |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    def run(port, **variables):
        environment = kept | {"HF_ENDPOINT": f"http://127.0.0.1:{port}"} | variables
        command = [sys.executable, "-c", FETCH]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture
def closed_port():
    """A port that refuses connections: it is taken, but nothing listens."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken.getsockname()[1]


@pytest.fixture
def hub(weights):
    """A server that offers ConvNeXt's weights as the Hub does, and lists the requests it gets."""
    network, body = NETWORKS["convnext"], weights["convnext"].read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", network.revision)
            self.send_header("ETag", network.digest)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

        def log_message(self, *_):
            self.server.requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("offline", ["0", "1"])
def test_with_no_network_one_line_says_what_to_do(fetch, closed_port, offline):
    result = fetch(closed_port, HF_HUB_OFFLINE=offline)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    for advice in ("timm/convnext_atto.d2_in1k/resolve/", FOLDER_VARIABLE, "--backbone none"):
        assert advice in line


def test_the_users_folder_needs_no_network(fetch, hub, weights, folder):
    (folder / "a.safetensors").symlink_to(weights["convnext"])
    result = fetch(hub.server_port, JAXTEX_WEIGHTS=str(folder))
    assert (result.stdout.strip(), hub.requests) == (str(folder / "a.safetensors"), [])


def test_a_download_shows_a_bar_is_kept_and_is_checked(fetch, hub):
    first = fetch(hub.server_port)
    assert "downloading timm/convnext_atto.d2_in1k: 100%" in first.stderr
    hub.requests.clear()
    second = fetch(hub.server_port)
    assert (second.stdout, second.stderr, hub.requests) == (first.stdout, "", [])
    os.truncate(first.stdout.strip(), 1000)
    (line,) = fetch(hub.server_port).stderr.splitlines()
    assert "damaged; delete it" in line
