import dataclasses
import functools

import jax
import numpy as np
import pytest

from jaxtex.errors import InputError
from jaxtex.mdlstm.batches import shuffled
from jaxtex.mdlstm.network import MDLSTM
from jaxtex.mdlstm.recipes import PAPER_NETWORK, PAPER_RECIPE, Recipe
from jaxtex.mdlstm.training import Trainer, train

IMAGES = np.random.default_rng(0).standard_normal((8, 6, 7, 1), np.float32)
LABELS = (IMAGES[..., 0] > 0).astype(np.int16)
NETWORK, RECIPE = MDLSTM(hidden=3, classes=2), Recipe(steps=30, batch=2, period=10)
BATCHES = shuffled((IMAGES, LABELS), RECIPE.batch, 0)


def assert_same(left, right):
    jax.tree.map(np.testing.assert_array_equal, left, right)


def test_the_tuned_recipe_learns():
    curves = train(NETWORK, RECIPE, BATCHES).curves
    assert [point["images"] for point in curves] == [20, 40, 60]
    assert curves[-1]["accuracy"] > 0.85


def test_the_papers_recipe_is_momentum_on_the_summed_loss():
    network = MDLSTM(hidden=3, classes=2, **PAPER_NETWORK)
    trainer = Trainer(network, PAPER_RECIPE)
    states = [trainer.start(1)]
    assert all(np.abs(part).max() <= 0.18 for part in jax.tree.leaves(states[0].params))
    losses = []
    for _ in range(2):
        state, totals = trainer.step(states[-1], (IMAGES[:1], LABELS[:1]))
        states.append(state)
        losses.append(totals.loss)
    assert losses[1] < losses[0]
    logits = jax.jit(network.apply)({"params": states[0].params}, IMAGES[:1])
    error = np.sum(jax.nn.softmax(logits) - jax.nn.one_hot(LABELS[:1], 2), (0, 1, 2))
    moves = np.diff([state.params["layer_0"]["bias_output"] for state in states], axis=0)
    np.testing.assert_allclose(moves, -1e-5 * np.outer([1, 1.9], error), rtol=0.01)


@pytest.mark.parametrize("ignored", [-1, 255])
def test_a_batch_with_no_labelled_pixel_has_zero_loss_and_changes_nothing(ignored):
    trained = train(NETWORK, RECIPE, lambda step: (IMAGES[:2], np.full_like(LABELS[:2], ignored)))
    assert [point["loss"] for point in trained.curves] == [0, 0, 0]
    assert_same(trained.params, Trainer(NETWORK, RECIPE).start(1).params)


def test_a_loss_that_is_not_finite_stops_the_run_and_it_resumes_exactly(tmp_path):
    def poisoned(step):
        images, labels = BATCHES(step)
        return images * (np.nan if step == 19 else 1), labels

    asked = []
    run = functools.partial(train, NETWORK, RECIPE, validation=BATCHES(0))
    with pytest.raises(InputError, match=r"not finite by step 20.*checkpoint of step 10 is kept"):
        run(poisoned, folder=tmp_path)
    resumed = run(lambda step: asked.append(step) or BATCHES(step), folder=tmp_path)
    assert asked == [0, *range(10, 30)]
    assert_same(resumed, run(BATCHES))
    with pytest.raises(InputError, match="other settings"):
        train(NETWORK, dataclasses.replace(RECIPE, seed=1), BATCHES, folder=tmp_path)


def test_early_stopping_returns_the_best_weights_unless_asked_for_the_last():
    recipe = dataclasses.replace(RECIPE, period=5, patience=2)
    contrary = IMAGES[:2], 1 - LABELS[:2]
    params, curves = train(NETWORK, recipe, BATCHES, validation=contrary)
    assert [point["step"] for point in curves] == [5, 10, 15]
    (totals,) = Trainer(NETWORK, recipe).evaluate(params, contrary)
    assert totals.loss / totals.pixels == pytest.approx(curves[0]["validation_loss"], rel=1e-5)
    last = train(NETWORK, recipe, BATCHES, validation=contrary, keep_best=False).params
    (totals,) = Trainer(NETWORK, recipe).evaluate(last, contrary)
    assert totals.loss / totals.pixels == pytest.approx(curves[-1]["validation_loss"], rel=1e-5)


@pytest.mark.parametrize(
    "setting", [{"steps": 0}, {"batch": 1.5}, {"learning_rate": 0}, {"optimiser": "lion"}]
)
@pytest.mark.usefixtures("as_users_run")
def test_a_bad_recipe_is_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Recipe(**setting)
