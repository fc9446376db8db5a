from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from outfold_tasks.blending.absolute.approach import approach
from outfold_tasks.blending.absolute.deviations import Deviations
from outfold_tasks.blending.absolute.optimum import optimum
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.solver import Constraints, solver_for
from outfold_tasks.metrics.base import Observed
from outfold_tasks.metrics.spec import MetricSpec

RULES = [Constraints(True, True), Constraints(True, False), Constraints(False, False)]
QUIRKS = [
    "duplicate",
    "constant",
    "zero",
    "collinear",
    "zeros",
    "ties",
    "perfect",
    "weights",
    "offset",
    "negative",
]


def highs(x, y, rules):
    """The whole primal LP. Returns the MAE of its weights."""
    rows, models = x.shape
    equations = sparse.hstack([x, sparse.eye(rows), -sparse.eye(rows)])
    right = y
    if rules.sum_to_one:
        equations = sparse.vstack([equations, np.r_[np.ones(models), np.zeros(2 * rows)][None]])
        right = np.r_[y, 1]
    bounds = [(0 if rules.nonnegative else None, None)] * models + [(0, None)] * 2 * rows
    found = linprog(
        np.r_[np.zeros(models), np.ones(2 * rows)], A_eq=equations, b_eq=right, bounds=bounds
    )
    assert found.success
    return np.abs(y - x @ found.x[:models]).mean()


def awkward(seed, rows, models, quirks):
    rng = np.random.default_rng(seed)
    truth = rng.lognormal(0, 1, rows)
    y = truth * rng.lognormal(0, 0.5, rows)
    x = truth[:, None] * rng.lognormal(0, 0.2, (rows, models))
    if "zeros" in quirks:
        y[rng.random(rows) < 0.8] = 0
    if "ties" in quirks:
        x, y = x.round(), y.round()
    if "offset" in quirks:
        x, y = x + 1e4, y + 1e4
    if "negative" in quirks:
        x[:, ::2] *= -1
    columns = {
        "duplicate": x[:, 0],
        "constant": np.full(rows, 2.0),
        "zero": np.zeros(rows),
        "collinear": x[:, 0] * (1 + 1e-5 * rng.normal(size=rows)),
        "perfect": y,
    }
    x = np.column_stack([x, *(column for name, column in columns.items() if name in quirks)])
    weights = rng.exponential(size=rows) if "weights" in quirks else np.ones(rows)
    return x * weights[:, None], y * weights


def check(x, y, rules, scale=1.0):
    problem = Deviations(x * scale, y * scale)
    found, expected = optimum(problem, rules), highs(x, y, rules)
    slack = 1e-7 * expected + 1e-9 * (np.abs(y).mean() + np.abs(x).mean())
    assert problem.loss(found.weights) / scale <= expected + slack
    assert found.duality_gap / scale <= slack
    assert (problem.loss(found.weights) - found.duality_gap) / scale <= expected + slack / 10
    assert not rules.nonnegative or found.weights.min() >= 0
    assert not rules.sum_to_one or found.weights.sum() == pytest.approx(1, abs=1e-8)


@settings(max_examples=400)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([1, 2, 5, 30, 200]),
    models=st.sampled_from([1, 2, 7, 40]),
    quirks=st.sets(st.sampled_from(QUIRKS), max_size=4),
    rules=st.sampled_from(RULES),
    scale=st.sampled_from([1e-12, 1.0, 1e12]),
)
def test_optima_equal_highs(seed, rows, models, quirks, rules, scale):
    check(*awkward(seed, rows, models, quirks), rules, scale)


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("quirks", [(), ("zeros", "ties"), ("duplicate", "weights"), ("perfect",)])
def test_optima_equal_highs_when_most_rows_are_folded_away(rules, quirks):
    check(*awkward(1, 4000, 4, quirks), rules)


@settings(max_examples=60)
@given(
    quirks=st.sets(st.sampled_from(QUIRKS), max_size=3),
    rules=st.sampled_from(RULES),
    scale=st.sampled_from([1e-12, 1.0, 1e12]),
)
def test_optima_equal_highs_after_newtons_approach(quirks, rules, scale):
    with patch(f"{optimum.__module__}.WORTH_APPROACHING", 0):
        check(*awkward(4, 1000, 4, quirks), rules, scale)


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("tilt", [0, 0.8])
def test_newtons_approach_leaves_few_residuals_to_cross_zero(rules, tilt):
    problem = Deviations(*awkward(5, 30_000, 10, ()), tilt)
    near = approach(problem, rules, np.full(10, 0.1), 3000)
    exact = optimum(problem, rules).weights
    assert np.count_nonzero(problem.residuals(near) * problem.residuals(exact) < 0) < 50


def test_greedy_selection_matches_its_plain_definition():
    problem = Deviations(*awkward(3, 3000, 6, ()))
    counts, stages = np.zeros(6), []
    for step in range(1, 26):
        counts[np.argmin([problem.loss((counts + one) / step) for one in np.eye(6)])] += 1
        stages.append(counts / step)
    observed = Observed(problem.target, np.ones(3000))
    assert solver_for(
        Problem(MetricSpec("mae"), problem.predictions, observed)
    ).greedy == pytest.approx(min(stages, key=problem.loss))


@pytest.mark.parametrize("metric", ["logloss", "poisson", "rmse"])
def test_trying_only_the_likeliest_models_changes_no_greedy_choice(metric):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(30_000, 1))
    margins = truth + rng.normal(0, rng.uniform(0.2, 0.6, 40), (30_000, 40))
    target = rng.poisson(np.exp(truth[:, 0])).clip(max=1 if metric == "logloss" else None)
    spec = MetricSpec(metric, classes=2 * (metric == "logloss"), floor=1e-9)
    problem = Problem(spec, margins, Observed(target * 1.0, np.ones(len(target))))
    ranking, trying_all = solver_for(problem), solver_for(problem)
    trying_all.contenders = lambda *_: np.arange(40)
    assert len(ranking.contenders(np.ones(40), ranking.terms.sum(0))) == 4
    assert ranking.greedy == pytest.approx(trying_all.greedy)


@pytest.mark.parametrize("approaching", [0, np.inf])
def test_several_quantiles_share_the_weights_of_least_mean_pinball_loss(approaching):
    rng, levels = np.random.default_rng(0), np.array([0.2, 0.5, 0.95])
    x, y = awkward(1, 700, 3, ())
    x, weights = x[:, None] * rng.uniform(0.4, 2, (3, 3)), rng.uniform(0.5, 1.5, len(y))
    spec = MetricSpec("quantile", levels=tuple(levels))
    solver = solver_for(Problem(spec, x, observed := Observed(y, weights)))
    with patch(f"{optimum.__module__}.WORTH_APPROACHING", approaching):
        found = solver.optimum(RULES[1]).weights
    identity = sparse.eye(3 * len(y))
    equations = sparse.hstack([x.reshape(-1, 3), identity, -identity])
    costs = np.r_[np.zeros(3), np.outer(weights, levels).flat, np.outer(weights, 1 - levels).flat]
    least = linprog(costs, A_eq=equations, b_eq=y.repeat(3)).fun / 3 / weights.sum()
    assert solver.metric.loss(x @ found, observed) == pytest.approx(least, rel=1e-8)
    alone = [solver.metric.loss(x[..., model], observed) for model in range(3)]
    assert solver.select(steps=1).argmax() == np.argmin(alone)
    chain = solver.sample(solver.chain_target(None), 20, rng, None)
    assert chain.best_loss == pytest.approx(solver.metric.loss(x @ chain.best, observed), rel=1e-4)


@pytest.mark.parametrize("spec", [MetricSpec("mae"), MetricSpec("quantile", 0.8)])
def test_greedy_selection_is_the_same_on_condensed_rows(spec, monkeypatch):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=5000)
    predictions = signal[:, None] + rng.normal(0, np.linspace(0.2, 0.4, 8), (5000, 8))
    problem = Problem(spec, predictions, Observed(signal + rng.normal(size=5000), np.ones(5000)))
    whole = solver_for(problem).greedy
    monkeypatch.setattr("outfold_tasks.blending.absolute.solver.WORTH_CONDENSING", 0)
    assert solver_for(problem).terms.shape[1] < 2500
    assert solver_for(problem).greedy.tolist() == whole.tolist()
