import time
from dataclasses import replace

import numpy as np
import pytest

from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training import steps
from outfold_tasks.training.records import Split, Train
from small_folds import dataset, defaults, table, train

TARGET = table().raw_target
DEFAULTS = defaults(TARGET, [0, 60, 3], entities=[1], time=0)
DEFAULTS["forest"] = ModelSpec("forest", "fair", "auto-log", max_rounds=30).using("entities", 1)
# Models that differ only in their parameters take the same path.
KINDS = list({(m.learner, m.categories, *m.transformers): n for n, m in DEFAULTS.items()}.values())


@pytest.mark.parametrize("name", KINDS)
def test_a_folds_own_targets_never_reach_its_model(name):
    scrambled = table(np.where(table().splitter.test_rows(0), -1e6, TARGET))
    first, second = (train(data, DEFAULTS[name], rounds=12) for data in (table(), scrambled))
    assert (first.outputs == second.outputs).all()


@pytest.mark.parametrize("name", KINDS)
def test_a_pilots_checkpoint_is_the_model_trained_for_that_many_rounds(name):
    model, data = DEFAULTS[name], table()
    pilot, held = train(data, model), data.splitter.test_rows(0)
    best = pilot.losses.argmin()
    rounds = pilot.checkpoints[best]
    assert train(data, model, rounds=rounds).outputs[0] == pytest.approx(
        pilot.outputs[pilot.kept.index(rounds)], abs=1e-5
    )
    predicted = pilot.model.loaded(rounds).predict(FeatureRows(data.features[held]))
    assert np.abs(predicted - TARGET[held]).mean() == pytest.approx(pilot.losses[best], 1e-4)
    assert pilot.losses[best] < 0.7 * np.abs(TARGET[held] - np.median(TARGET)).mean()


@pytest.mark.parametrize("name", KINDS)
def test_a_model_is_the_same_at_any_scale_of_target(name):
    small, large = (
        train(table(TARGET * scale), DEFAULTS[name], rounds=10).held_out(10) / scale
        for scale in (1e-7, 1e9)
    )
    assert small == pytest.approx(large, rel=1e-3)


def test_in_time_order_a_model_knows_nothing_of_later_folds():
    future = table(np.where(table().splitter.test_rows(2), 1e6, TARGET), forward=True)
    first, second = (
        train(d, DEFAULTS["xgb-depth6"], 1, rounds=5) for d in (table(forward=True), future)
    )
    assert (first.outputs == second.outputs).all()


def test_a_pilot_stops_soon_after_its_best_round_or_when_its_time_is_up():
    noise = table(np.random.default_rng(1).normal(size=600))
    pilot = train(noise, DEFAULTS["xgb-depth6"])
    assert 20 < pilot.checkpoints[-1] < 40
    assert not pilot.cut_short
    rushed = train(table(), DEFAULTS["xgb-depth6"], seconds=1e-9)
    assert (rushed.checkpoints, rushed.cut_short) == ([1], True)


def test_a_model_can_be_held_to_a_sample_of_the_rows():
    few, every = (
        train(table(), DEFAULTS["xgb-depth6"], rounds=40, rows=n).losses[0] for n in (20, None)
    )
    assert few > 1.3 * every


def two_groups(target, weights=None):
    """One feature that says nothing, so that a model can only find the target's centre."""
    return dataset(np.arange(len(target))[:, None] // 3 % 2, target, [0], weights)


@pytest.mark.parametrize("learner", ["xgboost", "network", "lightgbm"])
@pytest.mark.parametrize(("loss", "most"), [("absolute", 0.2), ("fair", 0.45), ("huber", 0.6)])
def test_a_robust_loss_aims_near_the_median_and_squared_error_at_the_mean(learner, loss, most):
    target = np.random.default_rng(0).lognormal(0, 1.2, 3000)
    data, gap = two_groups(target), target.mean() - np.median(target)
    robust, squared = (
        train(data, ModelSpec(learner, name), rounds=40).held_out(40).mean()
        for name in (loss, "squared")
    )
    assert abs(robust - np.median(target)) < most * gap
    assert abs(squared - target.mean()) < 0.15 * gap


@pytest.mark.parametrize("name", KINDS)
def test_row_weights_decide_where_a_model_aims(name):
    heavy = np.arange(1200) % 4 == 0
    target = np.where(heavy, 10, 0) + np.random.default_rng(0).random(1200)
    data = two_groups(target, np.where(heavy, 60.0, 1.0))
    assert train(data, DEFAULTS[name], rounds=60, transformers={}).held_out(60).min() > 9


def test_a_steps_own_timings_add_up_to_no_more_than_it_took():
    started = time.perf_counter()
    trained = train(table(), DEFAULTS["xgb-depth6"], rounds=10)
    assert (
        0 < trained.set_up_seconds + 10 * trained.seconds_a_round <= time.perf_counter() - started
    )


@pytest.mark.parametrize("again", [False, True])
def test_a_sample_is_judged_by_models_that_never_saw_it(again):
    judged, splitter = np.arange(0, len(TARGET), 2), table().splitter
    own = splitter.take(judged)
    own = own.further(3, np.random.default_rng(0)) if again else own
    held, model = judged[own.test_rows(0)], ModelSpec(loss="huber", rounds=20)

    def outputs(target):
        data = replace(table(target), judged=judged)
        request = Train(model, MetricSpec("mae"), 0, seed=0)
        return steps.train(request, data, Split(own, "again") if again else None).held_out(20)

    scrambled = TARGET.copy()
    scrambled[held] = -1e6
    assert (outputs(TARGET) == outputs(scrambled)).all()
    assert np.corrcoef(outputs(TARGET), TARGET[held])[0, 1] > 0.5
