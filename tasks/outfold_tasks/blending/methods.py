"""The ways to choose weights. A new one needs only an entry in METHODS."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from outfold_tasks.blending.records import Problem, Walk, Weights
from outfold_tasks.blending.solver import Constraints, Solver, solver_for
from outfold_tasks.metrics.base import Metric, Observed, metric_for

SIMPLEX = Constraints(nonnegative=True, sum_to_one=True)
NONNEGATIVE = Constraints(nonnegative=True, sum_to_one=False)
FREE = Constraints(nonnegative=False, sum_to_one=False)

# They stand in order of trust: where held-out rows cannot tell two apart, the earlier is picked.
METHODS: dict[str, Callable[[Solver], Weights]] = {
    "greedy": lambda solver: Weights(solver.greedy),
    "simplex": lambda solver: solver.optimum(SIMPLEX),
    "nonnegative": lambda solver: solver.optimum(NONNEGATIVE),
    "equal": lambda solver: Weights(np.full(solver.models, 1 / solver.models)),
    "best_single": lambda solver: Weights(solver.select(steps=1)),
    "free": lambda solver: solver.optimum(FREE),
}
NAMES = ("mcmc_mean", *METHODS, "mcmc_best")
CONSTANT = "constant"  # no model at all, for tables with too few events to weigh any

# One short chain a fold: the error of its mean is a small fraction of the posterior's own width.
# Fits that only help to pick a method or some models are many, and have fewer draws.
HELD_OUT_DRAWS, INNER_DRAWS = 250, 60
INNER_SHARE = 0.3  # of the rows that are enough, for such a fit


def chain_methods(
    solver: Solver, walk: Walk | None, draws: int, rng: np.random.Generator
) -> dict[str, Weights]:
    """The weights that one short chain gives."""
    chain = solver.sample(solver.chain_target(walk), draws, rng, None)
    return {"mcmc_mean": Weights(chain.draws.mean(0)), "mcmc_best": Weights(chain.best)}


def fit_method(
    name: str, problem: Problem, walk: Walk | None, rng: np.random.Generator, monotone: bool
) -> Weights:
    """The weights of one method alone, with their intercept."""
    solver = solver_for(problem)
    method = METHODS.get(name)
    fit = method(solver) if method else chain_methods(solver, walk, INNER_DRAWS, rng)[name]
    return completed({name: fit}, problem, monotone)[name]


def constant(metric: Metric, observed: Observed, models: int) -> Weights:
    """For a metric of the mean, it is the one under which predictions add up to the total."""
    value = metric.best_constant(observed)
    if observed.exposure is not None and not metric.ignores_distance:
        value = observed.target @ observed.weights / (observed.exposure @ observed.weights)
    return Weights(np.zeros(models), intercept=np.ravel(metric.margins(value)).tolist())


def completed(fits: dict[str, Weights], problem: Problem, monotone: bool) -> dict[str, Weights]:
    """In order of trust, each with its intercept. A monotone blend has no negative weight."""
    metric, done = metric_for(problem.metric), {}
    for name in NAMES:
        if name not in fits or (monotone and name == "free"):
            continue
        fit = fits[name]
        if monotone and fit.weights.min() < 0:
            kept = fit.weights.clip(0)
            fit = Weights(kept * max(0, fit.weights.sum()) / (kept.sum() or 1))
        if metric.has_intercept:
            intercept = metric.intercept(problem.predictions @ fit.weights, problem.observed)
            fit = replace(fit, intercept=np.ravel(intercept).tolist())
        done[name] = fit
    return done
