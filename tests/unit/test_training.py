import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold_tasks import folds
from outfold_tasks.features import categories, network_inputs
from outfold_tasks.features.crosses import fit_crosses
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.learners.model import Model
from outfold_tasks.learners.network.perceptron import Pass, Weights
from outfold_tasks.learners.network.soap import Soap
from outfold_tasks.metrics import losses, transforms
from outfold_tasks.training import portfolio
from small_folds import MAE, dataset, defaults, table, train, whole_fold

LIVE = st.lists(st.sampled_from([True, True, True, False]), min_size=40, max_size=90).map(np.array)


@given(LIVE, st.integers(2, 5), st.integers(0, 99))
def test_fold_rules_keep_their_promises_and_ignore_rows_of_weight_0(live, count, seed):
    live[:12] = True
    keys = np.random.default_rng(seed).integers(0, 15, len(live))
    keys[:12] = np.arange(12)
    rules = {
        "modulo": lambda keys, live: folds.modulo(live, count),
        "shuffled": lambda keys, live: folds.shuffled(live, count, np.random.default_rng(seed)),
        "group": lambda keys, live: folds.by_group(keys, live, count, np.random.default_rng(seed)),
        "time": lambda keys, live: folds.by_time(keys, live, count),
    }
    for name, rule in rules.items():
        found = rule(keys, live)
        assert set(found[live]) == set(range(-(name == "time"), count))
        assert (found[live] == rule(keys[live], live[live])).all()
        if name in ("group", "time"):
            assert all(len(set(found[keys == key])) == 1 for key in keys)
        else:
            assert np.ptp(np.bincount(found[live])) <= 1
    assert (np.diff(rules["time"](keys, live)[np.argsort(keys)]) >= 0).all()


@given(
    st.sampled_from(list(transforms.POWERS)),
    st.sampled_from([1e-6, 1, 1e9]),
    st.booleans(),
    st.booleans(),
)
def test_transforms_are_monotone_and_reversible(name, scale, signed, standardise):
    target = np.sort(np.r_[0, np.random.default_rng(0).lognormal(size=50) - signed]) * scale
    transform = transforms.fit(name, 2 * scale, target)
    transform = transform.standardised(target) if standardise else transform
    assert (np.diff(transform.forward(target)) > 0).all()
    assert transform.backward(transform.forward(target)) == pytest.approx(target, abs=1e-9 * scale)


TARGET = table().raw_target
DEFAULTS = defaults(TARGET, [0, 60, 3], entities=[1], time=0)


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_folds_own_targets_never_reach_its_model(name):
    scrambled = table(np.where(table().folds == 0, -1e6, TARGET))
    first, second = (train(data, DEFAULTS[name], rounds=12) for data in (table(), scrambled))
    assert (first.outputs == second.outputs).all()


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_pilots_checkpoint_is_the_model_trained_for_that_many_rounds(name):
    model, data = DEFAULTS[name], table()
    pilot, held = train(data, model), data.folds == 0
    best = pilot.losses.argmin()
    rounds = pilot.checkpoints[best]
    assert train(data, model, rounds=rounds).outputs[0] == pytest.approx(
        pilot.outputs[pilot.kept.index(rounds)], abs=1e-5
    )
    predicted = pilot.model.loaded(rounds).predict(FeatureRows(data.features[held]))
    assert np.abs(predicted - TARGET[held]).mean() == pytest.approx(pilot.losses[best], 1e-4)
    assert pilot.losses[best] < 0.7 * np.abs(TARGET[held] - np.median(TARGET)).mean()


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_model_is_the_same_at_any_scale_of_target(name):
    small, large = (
        train(table(TARGET * scale), DEFAULTS[name], rounds=10).held_out(10) / scale
        for scale in (1e-7, 1e9)
    )
    assert small == pytest.approx(large, rel=1e-3)


def test_in_time_order_a_model_knows_nothing_of_later_folds():
    future = table(np.where(table().folds == 2, 1e6, TARGET), forward=True)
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
        train(data, Model(learner, name), rounds=40).held_out(40).mean()
        for name in (loss, "squared")
    )
    assert abs(robust - np.median(target)) < most * gap
    assert abs(squared - target.mean()) < 0.15 * gap


@pytest.mark.parametrize("name", DEFAULTS)
def test_row_weights_decide_where_a_model_aims(name):
    heavy = np.arange(1200) % 4 == 0
    target = np.where(heavy, 10, 0) + np.random.default_rng(0).random(1200)
    data = two_groups(target, np.where(heavy, 60.0, 1.0))
    assert train(data, DEFAULTS[name], rounds=60, entities=None).held_out(60).min() > 9


PRIMITIVES = {
    "squared": lambda size: size**2 / 2,
    "huber": lambda size: np.where(size < 1, size**2 / 2, size - 0.5),
    "fair": lambda size: size - 0.5 * np.log1p(size / 0.5),
    "absolute": lambda size: size - 0.15 * np.log1p(size / 0.15),
}


@pytest.mark.parametrize("loss", MAE.losses)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_loss_has_the_gradient_of_its_textbook_form(loss, weighted):
    rng = np.random.default_rng(0)
    residuals = 7 * rng.standard_t(3, 200)
    weights = rng.exponential(size=200) if weighted else np.ones(200)
    weights /= weights.mean()
    gradient, hessian = losses.derivatives(loss, residuals.copy(), weights if weighted else None)
    unit = np.average(np.abs(residuals), weights=weights)
    above, below = (PRIMITIVES[loss](np.abs(residuals + step) / unit) for step in (1e-5, -1e-5))
    ratios = gradient / (weights * (above - below))
    assert ratios == pytest.approx(np.full(200, abs(ratios[0])), rel=1e-4)
    assert hessian.mean() == pytest.approx(1)
    assert gradient == pytest.approx(hessian * residuals)


@pytest.mark.parametrize("activation", ["silu", "relu"])
def test_the_networks_gradient_equals_finite_differences(activation):
    weights = np.random.default_rng(1).exponential(size=600)
    params = {"width": 4, "waves": 1, "frequency": 1, "activation": activation, "eta": 0.03}
    model = Model("network", "squared", params=params)
    fold = whole_fold(table(weights=weights), model)
    fit = LEARNERS["network"].start(model, fold, fold.features(), 0)
    fit.advance()
    fit.find_gradient(np.arange(600))
    layout, flat = fit.save([]).layout, fit.flat.astype(float)

    def loss(values):
        errors = (
            Pass(layout, Weights(layout, values), fit._training.inputs).outputs[0]
            - fold.objective.labels
        )
        return errors**2 @ fold.objective.weights / 2

    numeric = np.array(
        [(loss(flat + step) - loss(flat - step)) / 4e-4 for step in 2e-4 * np.eye(len(flat))]
    )
    found, wanted = (vars(Weights(layout, own)) for own in (fit.optimiser.gradient, numeric))
    for part in found:
        ours, theirs = (np.concatenate([np.ravel(v) for v in own[part]]) for own in (found, wanted))
        assert ours == pytest.approx(theirs, abs=0.05 * np.abs(theirs).max()), part


def test_target_encoding_never_shows_a_row_its_own_target():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(0, 300, (1200, 1)), rng.normal(size=1200)
    fold = whole_fold(dataset(codes, noise, [300]), Model(loss="fair"))
    encoded, tables = categories.fit_encoding(fold, "target")
    assert abs(np.corrcoef(encoded[:, 0], noise)[0, 1]) < 0.1
    assert np.corrcoef(categories.Lookup(tables).encoded(fold.features())[:, 0], noise)[0, 1] > 0.4


def test_target_encoding_is_a_weighted_mean_shrunk_by_ten_rows():
    codes, target = np.repeat([[0], [1]], 10, axis=0), np.array([4.0, 0] * 5 + [-3] * 10)
    weights = np.array([1.5, 0.5] * 5 + [1] * 10)
    fold = whole_fold(dataset(codes, target, [2], weights), Model())
    assert categories.fit_encoding(fold, "target")[1][0].tolist() == [1.5, -1.5, 0]


def test_rare_levels_of_a_large_category_become_missing():
    codes = np.array([0.0] * 5 + [1] * 4 + [2] * 9 + [np.nan])
    np.testing.assert_array_equal(categories.common_levels(codes, 30)[:4], [0, np.nan, 1, np.nan])
    np.testing.assert_array_equal(categories.common_levels(codes, 3), [0, 1, 2, np.nan])


def test_only_a_skewed_target_is_bent():
    normal = np.random.default_rng(0).normal(size=5000)
    for target, expected in (
        (normal, "none"),
        (np.exp(normal), "auto-log"),
        (normal**3, "auto-log"),
    ):
        assert portfolio.shape_of(target, [0], MAE).styles[0].transform == expected


def test_a_model_is_fitted_to_little_time_by_faster_learning_and_then_by_fewer_rows():
    model = DEFAULTS["xgb-depth6"]
    ample, short, tiny = (portfolio.fitted_to_time(model, 10**6, 30, s) for s in (1000, 10, 0.5))
    assert ample == replace(model, most_rounds=None)
    assert (short.params["eta"], short.rows) == (0.3, None)
    assert 2048 <= tiny.rows < 10**5


def test_crosses_find_pairs_of_levels_and_show_no_skill_on_noise():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(0, 30, (6000, 3)), rng.normal(size=6000)
    pairs = rng.normal(size=(30, 30))[codes[:, 0], codes[:, 1]] + 0.2 * noise
    models = defaults(pairs, [30] * 3)
    crossed, plain = (
        train(dataset(codes, pairs, [30] * 3), models[n]) for n in ("xgb-crossed", "xgb-depth6")
    )
    assert crossed.losses.min() < 0.75 * plain.losses.min()
    rounds = crossed.checkpoints[-1]
    assert crossed.model.loaded(rounds).predict(
        FeatureRows(codes[::3].astype(np.float32))
    ) == pytest.approx(crossed.held_out(rounds), abs=1e-5)
    _, values = fit_crosses(whole_fold(dataset(codes, noise, [30] * 3), models["xgb-crossed"]))
    assert np.abs(np.corrcoef(values.T, noise)[-1, :-1]).max() < 0.05


def test_a_networks_inputs_are_monotone_at_unit_scale_with_their_waves():
    values = np.random.default_rng(0).lognormal(0, 2, 900)
    features = np.column_stack([np.sort(values), np.full(900, 7), np.full(900, np.nan)])
    fold = whole_fold(dataset(features, values, [0, 0, 0]), Model("network", "fair"))
    found = network_inputs.fit_inputs(fold, waves=2, straight=False)
    mapped = found.inputs[:, 0]
    assert (np.diff(mapped) >= 0).all()
    assert (mapped.mean(), mapped.std()) == pytest.approx((0, 1), abs=1e-4)
    assert np.bincount(found.sources).tolist() == [5, 1, 2]
    assert found.inputs[:, 3] == pytest.approx(np.sin(4 * mapped) / 3, abs=1e-6)
    assert found.inputs[:, 5:].tolist() == [[0, 0, 1]] * 900


def test_a_network_thins_the_rows_of_a_table_that_is_too_large(monkeypatch):
    monkeypatch.setattr(network_inputs, "MOST_CELLS", 4000)
    found = network_inputs.fit_inputs(whole_fold(table(), Model("network", "fair")), 1, False)
    assert 3900 < found.inputs.size <= 4000
    assert found.rows[-1] == 599


def test_soap_gets_further_along_a_narrow_valley_than_adam():
    rng = np.random.default_rng(0)
    inputs = (rng.normal(size=(4000, 12)) * np.geomspace(1, 0.03, 12)) @ np.linalg.qr(
        rng.normal(size=(12, 12))
    )[0]
    truth = rng.normal(size=(12, 3))

    def error(matrices):
        weights = np.zeros(36, np.float32)
        soap = Soap(weights, np.full(36, 0.02, np.float32), np.zeros(36, np.float32), matrices)
        for _ in range(400):
            soap.gradient[:] = (inputs.T @ inputs @ (weights.reshape(12, 3) - truth)).ravel()
            soap.update()
        return np.abs(weights.reshape(12, 3) - truth).mean()

    assert error(lambda flat: [flat.reshape(12, 3)]) < 0.75 * error(lambda flat: [])


def test_a_network_still_learns_with_dropout():
    model = Model("network", "fair")
    dropped, whole = (
        train(table(), model, rounds=15, params={"dropout": share}).losses[0] for share in (0.2, 0)
    )
    assert dropped != whole
    assert dropped < 1.3 * whole


def test_a_steps_own_timings_add_up_to_no_more_than_it_took():
    started = time.perf_counter()
    trained = train(table(), DEFAULTS["xgb-depth6"], rounds=10)
    assert (
        0 < trained.set_up_seconds + 10 * trained.seconds_a_round <= time.perf_counter() - started
    )


def test_a_users_model_keeps_its_loss_or_gets_the_metrics_own():
    models = [
        LEARNERS["network"].completed(Model("network", loss), MAE) for loss in ("huber", None)
    ]
    assert [model.loss for model in models] == ["huber", "fair"]
