"""The accelerators' forms give the CPU's results, and lower to programs that suit them.

tests/experiments/test_accelerator.py compares the forms of `af` and of the search.
"""

import functools
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxtex
from jaxtex import Operator, backend
from jaxtex.af.scoring import Scorer
from jaxtex.af.sketches import Sketcher
from jaxtex.af_plus import table_training
from jaxtex.backend import in_parallel
from jaxtex.ops.cooccurrence import cooccurrence

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
IMAGE = jaxtex.read_image(FIXTURES / "image.png")


def saved(method):
    return jaxtex.load(FIXTURES / f"{method}.npz")


def test_forced_forms_reach_jitted_functions_on_other_threads():
    block = jax.jit(lambda _: backend.forms().block)
    with jax.default_device(jax.devices("cpu")[0]):
        assert block(0) == backend.CPU.block
        with backend.forced(backend.ACCELERATOR):
            assert list(in_parallel(block, [0])) == [backend.ACCELERATOR.block]
    with jax.default_device("gpu"):
        assert backend.forms() == backend.ACCELERATOR


def test_a_saved_af_plus_model_gives_its_labels_in_the_accelerators_forms():
    with backend.forced(backend.ACCELERATOR):
        labels = saved("af-plus").segment(IMAGE)
    assert np.mean(labels == jaxtex.read_labels(FIXTURES / "af-plus.png")) >= 0.999


def test_counting_many_bins_at_once_gives_the_matrix_of_each_patch():
    image = np.random.default_rng(0).integers(0, 256, (9, 9), np.uint8)
    counts = np.asarray(cooccurrence(image // 16, 16))
    with backend.forced(backend.ACCELERATOR):
        asm = jaxtex.haralick(image, features=("asm",))[4, 4, :, 0]
    np.testing.assert_allclose(asm, (counts**2).sum((1, 2)) / counts.sum((1, 2)) ** 2, rtol=1e-5)


def inference(method):
    segmenter = saved(method).segmenter
    return lambda: jax.vmap(segmenter.costs)(IMAGE[None])


def search():
    stack = np.zeros((6, 32, 32), np.uint8), np.indices((6, 32, 32))[0]
    operators = [Operator(lowpass=0.1), Operator(points=12, radius=2)]
    scorer = Scorer(stack, stack, operators, 1, 65, False, jax.devices()[0], exhaustive=True)
    sketcher = Sketcher(scorer, 2)
    return lambda: [
        scorer.add(operators[0]),
        *map(scorer.correct, operators),
        sketcher.estimate(operators[0]),
    ]


def tables():
    problem = np.ones((8, 10, 2), "f4"), np.arange(8), np.ones((8, 2), "f4"), np.ones(2, "f4"), 3
    return lambda: (table_training.learn_tables(*problem), table_training.count_tables(*problem))


def mixtures():
    return lambda: jaxtex.gmm_hmrf(IMAGE, key=jax.random.key(0), blur=1.0)


JOBS = {m: functools.partial(inference, m) for m in ("af", "af-plus", "haralick-gray")}
JOBS |= {"search": search, "tables": tables, "gmm_hmrf": mixtures}


@pytest.mark.parametrize("job", JOBS)
def test_programs_lower_for_accelerators_in_full_precision_and_without_long_scans(job):
    with backend.forced(backend.ACCELERATOR):
        traced = jax.jit(JOBS[job]()).trace()
    assert max(map(int, re.findall(r"\blength=(\d+)", str(traced.jaxpr))), default=0) <= 32
    text = traced.lower(lowering_platforms=("cuda", "tpu")).as_text()
    products = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
    assert bool(products) == (job in ("search", "tables", "gmm_hmrf"))
    assert [line for line in products if line.count("HIGHEST") != 2] == []
