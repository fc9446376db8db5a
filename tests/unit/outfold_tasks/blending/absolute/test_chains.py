from dataclasses import replace

import numpy as np
import pytest

from outfold_tasks.blending.absolute import hmc, screening, walk
from outfold_tasks.blending.absolute.screening import Screen, Screened
from outfold_tasks.blending.records import Chain, Problem, Walk
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.metrics.base import Observed
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.records import unpack


def solver_of(predictions, target):
    return solver_for(
        Problem(MetricSpec("mae"), predictions, Observed(target, np.ones(len(target))))
    )


def table(rows, models, seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    truth = rng.lognormal(0, 0.7, rows)
    predictions = truth[:, None] * rng.lognormal(0, 0.25, (rows, models))
    return solver_of(predictions * scale, truth * rng.lognormal(0, 0.4, rows) * scale)


@pytest.mark.parametrize("models", [1, 4, 7])
def test_the_compiled_walk_follows_the_plain_recipe(models):
    problem = table(1500, models, scale=30).deviations
    settings = {"step": 0.05, "floor": 0.01, "temperature": 0.3, "length": 300}
    chain = walk.sample(problem, settings, np.random.default_rng(2))

    rng = np.random.default_rng(2)
    moves, uniforms = 0.05 * rng.standard_normal((300, models)), rng.random(300)
    visited = [np.full(models, 1 / models)]
    for move, uniform in zip(moves, uniforms, strict=True):
        proposal = np.maximum(visited[-1] + move, 0.01)
        margin = (problem.loss(visited[-1]) - problem.loss(proposal)) / 0.3 - np.log(uniform)
        assert abs(margin) > 1e-4, "float32 sums could decide this step either way: change the seed"
        if margin > 0:
            visited.append(proposal)
    assert chain.acceptance == (len(visited) - 1) / 300
    assert chain.draws[-1] == pytest.approx(visited[-1])
    assert chain.best_loss == pytest.approx(min(map(problem.loss, visited)), 1e-6)


@pytest.mark.parametrize("walk_settings", [None, Walk()])
def test_cents_and_millions_give_the_same_weights(walk_settings):
    means = []
    for scale in (100.0, 1e-6):
        data = table(800, 3, scale=scale)
        chain = data.sample(data.chain_target(walk_settings), 200, np.random.default_rng(0), None)
        assert 0.2 < chain.acceptance < 0.97
        means.append(chain.draws.mean(0))
    assert means[0] == pytest.approx(means[1], abs=1e-4)


def plain_energy(data, shared, weights):
    misfit = (
        np.abs(data.deviations.target - weights @ data.deviations.predictions.T).sum(-1)
        / shared.posterior.scale
    )
    total = weights.sum(-1)
    shifts = ((weights - total[..., None] * shared.posterior.centre) ** 2).sum(-1)
    return (
        misfit
        + shifts / (2 * shared.posterior.sd**2)
        + (total - 1) ** 2 / (2 * shared.posterior.sum_sd**2)
    )


@pytest.mark.parametrize(("rows", "sampler"), [(25, "hmc"), (2000, "hmc"), (2000, "independence")])
def test_the_chains_moments_equal_quadrature(rows, sampler):
    data = table(rows, 2)
    target = replace(data.chain_target(None), sampler=sampler)
    shared = unpack(Screen, target.detail)
    draws = np.concatenate(
        [data.sample(target, 5000, np.random.default_rng(seed), None).draws for seed in range(4)]
    )

    axis = np.linspace(-8, 8, 121)
    grid = shared.mean + np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2) @ shared.basis.T
    energy = np.concatenate([plain_energy(data, shared, part) for part in np.array_split(grid, 20)])
    density = np.exp(energy.min() - energy)
    mean, covariance = np.average(grid, 0, density), np.cov(grid.T, aweights=density, bias=True)
    assert np.abs(draws.mean(0) - mean).max() < 0.04 * np.sqrt(covariance.diagonal().min())
    assert np.cov(draws.T) == pytest.approx(covariance, rel=0.06)


def test_the_screened_energy_equals_the_plain_one_near_and_far():
    data = table(30_000, 5)
    target = data.chain_target(None)
    shared = unpack(Screen, target.detail)
    assert len(shared.rows) < 30_000 / 4
    problem, rng = data.deviations, np.random.default_rng(0)
    screened = Screened(problem, shared)
    for length in (0.1, 1, 3, shared.reach - 0.01, shared.reach + 0.01, 100):
        direction = rng.standard_normal(5)
        point = screened.at(length * direction / np.linalg.norm(direction))
        weights = screened.weights(point.position)
        assert screened.score(point.position[None])[1] == pytest.approx(point.energy, abs=1e-3)
        plain = plain_energy(data, shared, weights) - shared.total_at_mean / shared.posterior.scale
        assert point.energy == pytest.approx(plain, abs=1e-4)
        assert point.loss == pytest.approx(problem.loss(weights), rel=1e-8)


@pytest.mark.parametrize("radius", [2.5, 3.5])
def test_draws_are_those_of_the_true_energy_even_when_unlikely_rows_cross(monkeypatch, radius):
    data = table(30_000, 12)
    shared = unpack(Screen, data.chain_target(None).detail)
    start = Chain(*[None] * 5, position=np.zeros(12), step_size=0.6)

    def chain(likely):
        monkeypatch.setattr(screening, "LIKELY_RADIUS", likely)
        screened = Screened(data.deviations, shared)
        return hmc.sample(screened, 12, 1000, np.random.default_rng(0), start)

    found, true = chain(radius), chain(np.inf)
    assert np.array_equal(found.draws, true.draws)
    assert found.losses == pytest.approx(true.losses, rel=1e-10, abs=0)
    assert 0.5 < found.acceptance == true.acceptance < 1


def test_the_prior_widens_when_the_best_weights_lie_far_from_greedys():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 6))
    near, far = (
        solver_of(x, x @ weights + rng.laplace(size=5000)).chain_target(None).settings["sd"]
        for weights in (np.full(6, 1 / 6), np.array([2, -1, 0, 1, -2, 1]))
    )
    assert near < 0.05 < 0.5 < far
