"""The steps of the `mcmc` queue."""

import time
from dataclasses import replace

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.methods import (
    CONSTANT,
    HELD_OUT_DRAWS,
    INNER_DRAWS,
    INNER_SHARE,
    METHODS,
    chain_methods,
    completed,
    constant,
)
from outfold_tasks.blending.records import (
    Chain,
    ChainTarget,
    FitWeights,
    FoldedProblem,
    MethodWeights,
    PrepareChains,
    RunChain,
)
from outfold_tasks.blending.shortlist import greedy_shares, sample_rows, shortlist
from outfold_tasks.blending.solver import enough_rows, solver_for
from outfold_tasks.values import generator_for


def prepare_chains(request: PrepareChains, data: FoldedProblem) -> ChainTarget:
    return solver_for(data.problem).chain_target(request.walk)


def run_chain(
    request: RunChain, data: FoldedProblem, target: ChainTarget, earlier: Chain | None = None
) -> Chain:
    rng = generator_for(request.seed)
    return solver_for(data.problem).sample(target, request.length, rng, earlier)


def fit_weights(request: FitWeights, data: FoldedProblem) -> MethodWeights:
    """Every method's weights: on all rows, or without some folds, where the chains' methods join in."""
    problem, every_model = data.problem, np.eye(data.problem.predictions.shape[-1])
    models = list(range(len(every_model)))
    if request.without:
        rows = np.flatnonzero(data.splitter.train_rows_of_all(request.without))
        if request.certain is not None:
            shares = greedy_shares(problem.take(sample_rows(rows, data.splitter.keys.strata)))
            models = shortlist(shares, request.certain, request.shortlisted)
        share = 1 if len(request.without) == 1 else INNER_SHARE
        if len(rows) > (most := round(share * enough_rows(len(models)))):
            rows = np.sort(generator_for(request.seed, "rows").choice(rows, most, replace=False))
        problem = problem.take(rows)
        if request.certain is not None:
            problem = replace(problem, predictions=problem.predictions.take(models, axis=-1))
    solver, fits = solver_for(problem), {}
    for name, method in METHODS.items():
        progress.report(name)
        started = time.perf_counter()
        fits[name] = replace(method(solver), seconds=time.perf_counter() - started)
    if request.without:
        draws = HELD_OUT_DRAWS if len(request.without) == 1 else INNER_DRAWS
        fits |= chain_methods(solver, request.walk, draws, generator_for(request.seed))
    fits = completed(fits, problem, request.monotone)
    fits[CONSTANT] = constant(solver.metric, problem.observed, len(models))
    methods = {
        name: replace(fit, weights=fit.weights @ every_model[models]) for name, fit in fits.items()
    }
    return MethodWeights(methods, solver.rows)
