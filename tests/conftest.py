import functools
import os
import types
from pathlib import Path

import jax
import jaxtyping
import pytest
from hypothesis import settings

from jaxtex import backend
from jaxtex.features.backbones import NETWORKS, Backbone, MissingWeightsError
from jaxtex.model.registry import METHODS

jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _share_compilations(tmp_path_factory, worker_id):
    """Compiling is most of the run, so the workers share a cache that lasts for one run."""
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent
    jax.config.update("jax_compilation_cache_dir", str(folder / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def _skip_outside_ci(reason):
    """Skips a test that lacks what it needs. CI must have it, so there the test fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values, which is not part of the repository."""
    folder = Path(os.environ.get("JAXTEX_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        _skip_outside_ci(f"{folder} is missing; set JAXTEX_SHARED")
    return folder


@pytest.fixture(scope="session")
def weights():
    """The file of each backbone's published weights, by name. They are downloaded if need be."""
    try:
        return {name: Backbone.named(name).file() for name in NETWORKS}
    except MissingWeightsError as error:
        _skip_outside_ci(str(error))


@pytest.fixture
def as_users_run():
    """Lets input that breaks an annotation reach the package's own check, as it does for users."""
    before = jaxtyping.config.jaxtyping_disable
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", before)


@pytest.fixture
def hopper(monkeypatch):
    """Makes the CPU look like an H100 under a new JAX, to `backend` alone, with kernels on."""
    device = types.SimpleNamespace(compute_capability="9.0", device_kind="H100")
    seen = vars(jax) | {"local_devices": lambda backend: [device], "__version_info__": (0, 11, 0)}
    monkeypatch.setattr(backend, "jax", types.SimpleNamespace(**seen))
    monkeypatch.setenv(backend.SWITCH, "1")
    jax.clear_caches()
    yield device
    jax.clear_caches()


@pytest.fixture
def lowers_kernels(hopper, monkeypatch):
    """Lowers a call for an H100, and counts the fused kernels in it."""
    from jax.experimental.pallas import mosaic_gpu as plgpu

    if jax.__version_info__ < (0, 11):  # Where `load` still needs an index.
        monkeypatch.setattr(plgpu, "load", functools.partial(plgpu.load, idx=()))

    def count(function, *arguments):
        lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",))
        return lowered.as_text().count("custom_call @mosaic_gpu")

    return count


@pytest.fixture
def stand_in(monkeypatch):
    """Adds the method "stand-in"."""
    monkeypatch.setitem(METHODS, "stand-in", "tests.stand_in:StandIn")
