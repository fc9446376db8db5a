import numpy as np
import pytest
from scipy.optimize import minimize

from metric_cases import CONVEX, case
from outfold_tasks.blending.methods import FREE, NONNEGATIVE, SIMPLEX
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.smooth.independence import Approximation
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.metrics.base import Observed, SmoothMetric
from outfold_tasks.records import unpack

EXPOSED = ["mae", "rmse", "quantile:0.9", "poisson", "gamma", "tweedie:1.7"]


def solver_of(metric, observed, predictions):
    margins = np.stack([metric.margins(own) for own in predictions], axis=-1)
    return solver_for(Problem(metric.spec, margins, observed))


def blend_loss(solver, weights, intercept=None):
    metric, problem = solver.metric, solver.problem
    margins = problem.predictions @ weights
    intercept = metric.intercept(margins, problem.observed) if intercept is None else intercept
    return metric.loss(metric.from_margins(margins + intercept), problem.observed)


@pytest.mark.parametrize("name", [name for name in CONVEX if name not in ("mae", "quantile:0.9")])
def test_a_smooth_surface_has_its_own_gradient_and_hessian(name):
    metric, observed, predictions = case(name, exposed=name in EXPOSED)
    surface, weights = solver_of(metric, observed, predictions).surface, np.array([0.5, 0.4, -0.1])
    gradient, hessian = surface.derivatives(weights)
    steps = 1e-5 * np.eye(3)
    assert gradient == pytest.approx(
        (surface.totals(weights + steps) - surface.totals(weights - steps)) / 2e-5, 1e-5
    )
    slopes = [
        surface.derivatives(weights + step)[0] - surface.derivatives(weights - step)[0]
        for step in steps
    ]
    assert hessian == pytest.approx(np.array(slopes) / 2e-5, 1e-5)


@pytest.mark.parametrize("rules", [SIMPLEX, NONNEGATIVE, FREE])
@pytest.mark.parametrize("name", CONVEX)
def test_no_allowed_weights_beat_the_optimum(name, rules):
    metric, observed, predictions = case(name, rows=3000, models=4, exposed=name in EXPOSED)
    solver = solver_of(metric, observed, [*predictions, predictions[0]])
    found = solver.optimum(rules)
    least = blend_loss(solver, found.weights)
    rival = minimize(
        lambda weights: blend_loss(solver, weights),
        np.full(5, 0.2),
        method="SLSQP",
        bounds=[(0 if rules.nonnegative else None, None)] * 5,
        constraints=[{"type": "eq", "fun": lambda w: w.sum() - 1}] if rules.sum_to_one else [],
        tol=1e-12,
    )
    # For these two the intercept keeps the total, which is not quite where the loss is least.
    slack = 1e-3 if name in ("gamma", "tweedie:1.7") else 1e-8
    assert least <= rival.fun * (1 + slack)
    assert 0 <= found.duality_gap < 1e-7 * least
    assert not rules.nonnegative or found.weights.min() >= 0
    assert not rules.sum_to_one or found.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["rmse", "quantile:0.9", "poisson", "logloss/3"])
def test_greedy_selection_matches_its_plain_definition(name):
    metric, observed, predictions = case(name)
    solver, counts, stages = solver_of(metric, observed, predictions), np.zeros(3), []

    def loss(weights):
        return (
            solver.surface.total(weights)
            if isinstance(metric, SmoothMetric)
            else blend_loss(solver, weights)
        )

    for step in range(1, 26):
        counts[np.argmin([loss((counts + one) / step) for one in np.eye(3)])] += 1
        stages.append(counts / step)
    assert solver.greedy == pytest.approx(min(stages, key=loss))


@pytest.mark.parametrize("name", ["logloss/2", "poisson", "rmse"])
def test_the_independence_chains_moments_equal_quadrature(name):
    solver = solver_of(*case(name, rows=40, models=2))
    target = solver.chain_target(None)
    shape = unpack(Approximation, target.detail)
    chain = solver.sample(target, 20_000, np.random.default_rng(0), None)

    axis = np.linspace(-8, 8, 121)
    grid = shape.mode + np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2) @ shape.basis.T
    energy = solver.surface.totals(grid) / shape.posterior.scale + shape.posterior.prior_energy(
        grid
    )
    density = np.exp(energy.min() - energy)
    mean, covariance = np.average(grid, 0, density), np.cov(grid.T, aweights=density, bias=True)
    assert np.abs(chain.draws.mean(0) - mean).max() < 0.04 * np.sqrt(covariance.diagonal().min())
    assert np.cov(chain.draws.T) == pytest.approx(covariance, rel=0.04)
    assert chain.acceptance > 0.8
    assert chain.best_loss == pytest.approx(blend_loss(solver, chain.best), rel=2e-3)


def test_a_quantiles_chains_centre_on_its_optimum():
    solver = solver_of(*case("quantile:0.9", rows=20_000))
    chain = solver.sample(solver.chain_target(None), 500, np.random.default_rng(0), None)
    assert chain.draws.mean(0) == pytest.approx(solver.optimum(FREE).weights, abs=0.03)
    assert chain.best_loss == pytest.approx(blend_loss(solver, chain.best), rel=1e-6)


def test_for_a_model_that_is_right_the_gradients_noise_is_twice_its_hessian():
    metric, rng = case("poisson")[0], np.random.default_rng(0)
    means = np.exp(rng.normal(size=40_000))
    observed = Observed(rng.poisson(means).astype(float), np.ones(40_000))
    surface, weights = solver_of(metric, observed, [means]).surface, np.ones(1)
    hessian = surface.derivatives(weights)[1]
    assert surface.gradient_noise(weights) == pytest.approx(2 * hessian, rel=0.15)


@pytest.mark.parametrize("name", [name for name in CONVEX if name not in ("mae", "quantile:0.9")])
def test_the_shortcuts_to_greedy_weights_lose_next_to_nothing_even_beside_a_useless_model(name):
    metric, observed, predictions = case(name, rows=10_000, models=11)
    solver = solver_of(metric, observed, [*predictions, predictions[-1][::-1]])
    rough, ranked = solver.rough_greedy(), solver.select(25)
    solver.contenders = lambda *_: np.arange(12)
    exact = blend_loss(solver, type(solver)(solver.problem).select(25))
    assert blend_loss(solver, np.full(12, 1 / 12)) > 1.02 * exact
    assert blend_loss(solver, rough) < 1.001 * exact
    assert blend_loss(solver, ranked) < 1.001 * exact
