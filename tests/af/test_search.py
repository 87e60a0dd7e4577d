import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import jaxtex
from jaxtex import Operator
from jaxtex.data.mosaics import quadrant_mosaics, quarters
from jaxtex.data.synthetic import synthetic_textures

PARTS = np.stack([quarters(texture) for texture in synthetic_textures(96).values()], 1)
TRAINING = PARTS[0], np.indices(PARTS[0].shape)[0]
MOSAICS = quadrant_mosaics(PARTS[1], 4)
CANDIDATES = [*jaxtex.bank("LH")[10:250:40], Operator(points=12, radius=2)]


def direct_accuracies(operators, own_classes):
    """Each mosaic's accuracy, by the public functions alone."""
    codes = np.stack([jaxtex.encode(image, [op])[0] for op in operators for image in TRAINING[0]])
    histograms = [
        jaxtex.class_histograms(maps, TRAINING[1], 6, 14)[:, : op.bins]
        for op, maps in zip(operators, np.split(codes, len(operators)), strict=True)
    ]
    scores = []
    for image, truth in zip(*MOSAICS, strict=True):
        costs = sum(
            jaxtex.likelihoods(jaxtex.encode(image, [op]), [h / h.sum(1, keepdims=True)], 9)
            for op, h in zip(operators, histograms, strict=True)
        )
        classes = np.unique(truth) if own_classes else np.arange(6)
        scores.append(np.mean(classes[np.asarray(costs)[..., classes].argmin(-1)] == truth))
    return np.array(scores)


@pytest.mark.parametrize("own_classes", [False, True])
def test_the_exhaustive_search_equals_equations_6_and_7(own_classes):
    result = jaxtex.greedy_search(
        TRAINING, MOSAICS, CANDIDATES, stages=2, window=9, own_classes=own_classes
    )
    chosen = [Operator()]
    for _ in range(2):
        rivals = [op for op in CANDIDATES if op not in chosen]
        chosen.append(
            max(rivals, key=lambda op: direct_accuracies([*chosen, op], own_classes).mean())
        )
    assert list(result.operators) == chosen
    np.testing.assert_allclose(
        result.accuracies[-1], direct_accuracies(chosen, own_classes), atol=1e-3
    )


def test_screening_ends_near_the_exhaustive_search():
    candidates = jaxtex.bank()[::6]
    screened, exhaustive = (
        jaxtex.greedy_search(TRAINING, MOSAICS, candidates, stages=3, window=9, leaders=leaders)
        for leaders in (8, len(candidates))
    )
    assert screened.accuracies[-1].mean() > screened.accuracies[0].mean() + 0.02
    assert screened.accuracies[-1].mean() == pytest.approx(
        exhaustive.accuracies[-1].mean(), abs=1e-3
    )


def test_no_operator_is_added_twice():
    result = jaxtex.greedy_search(TRAINING, MOSAICS, [Operator(), *CANDIDATES[:2] * 2], window=9)
    assert len(result.operators) == len(set(result.operators)) == 3


def test_unequal_stacks_are_refused():
    with pytest.raises(jaxtex.InputError, match="stacks"):
        jaxtex.greedy_search(TRAINING, (MOSAICS[0], MOSAICS[1][:1]))


def small_search():
    result = jaxtex.greedy_search(TRAINING, MOSAICS, CANDIDATES[:5], stages=2, window=9, leaders=3)
    return [list(map(str, result.operators)), result.accuracies.tolist()]


@pytest.mark.parametrize(("processes", "devices"), [(1, 4), (2, 1)])
def test_devices_and_processes_find_what_one_device_finds(processes, devices):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    script = (
        "import jax, json, runpy, sys\n"
        f"jax.distributed.initialize({address!r}, {processes}, int(sys.argv[1]),"
        f" coordinator_bind_address={address!r})\n"
        f"assert jax.device_count() == {processes * devices}\n"
        f"print(json.dumps(runpy.run_path({__file__!r})['small_search']()))"
    )
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    runs = [
        subprocess.Popen([sys.executable, "-c", script, str(n)], env=environment, stdout=-1)
        for n in range(processes)
    ]
    outputs = [run.communicate(timeout=300)[0].splitlines()[-1] for run in runs]
    assert [json.loads(output) for output in outputs] == [small_search()] * processes
