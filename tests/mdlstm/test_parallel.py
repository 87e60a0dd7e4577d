"""Devices are fixed when JAX starts, so each case runs this file in processes of its own."""

import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxtex.mdlstm.batches import shuffled
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.recipes import Recipe
from jaxtex.mdlstm.training import train


def result(folder=None):
    """Trains on batches of 6, which 4 devices do not divide, with labels missing unevenly."""
    rng = np.random.default_rng(0)
    images = rng.standard_normal((12, 5, 6, 2), np.float32)
    labels = np.where(rng.random((12, 1, 1)) < rng.random((12, 5, 6)), images[..., 0] > 0, -1)
    batches = shuffled((images, labels), 6, 0)
    params, curves = train(MDLSTM(3, 2), Recipe(4, 6, period=2), batches, folder=folder)
    return np.concatenate([np.ravel(part) for part in jax.tree.leaves((params, curves))])


@pytest.fixture(scope="module")
def on_one_device():
    return result()


@pytest.mark.parametrize(("processes", "devices"), [(1, 4), (2, 1)])
def test_many_devices_train_as_one_does(processes, devices, on_one_device, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, __file__, tmp_path, address, str(processes)]
    running = [subprocess.Popen([*command, str(n)], env=environment) for n in range(processes)]
    try:
        assert [process.wait(300) for process in running] == [0] * processes
    finally:
        for process in running:
            process.kill()
    assert (tmp_path / "checkpoints" / "4").is_dir()
    for index in range(processes):
        saved = np.load(tmp_path / f"{index}.npz")
        assert saved["devices"] == processes * devices
        np.testing.assert_allclose(saved["result"], on_one_device, atol=1e-5)


if __name__ == "__main__":
    _, folder, address, count, index = sys.argv
    if int(count) > 1:
        jax.distributed.initialize(
            address,
            int(count),
            int(index),
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )
    np.savez(
        f"{folder}/{index}", result=result(f"{folder}/checkpoints"), devices=jax.device_count()
    )
