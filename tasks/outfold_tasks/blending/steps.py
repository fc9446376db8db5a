"""The steps of the `mcmc` queue."""

import time
from dataclasses import replace

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.methods import METHODS
from outfold_tasks.blending.records import (
    Chain,
    ChainTarget,
    FitWeights,
    FoldedProblem,
    MethodWeights,
    PrepareChains,
    RunChain,
    Weights,
)
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.values import generator_for

# One short chain a fold: the error of its mean is a small fraction of the posterior's own width.
HELD_OUT_DRAWS = 250
# Held-out weights fitted on so many rows have a loss within about 0.01% of that from all rows.
ENOUGH_ROWS, ENOUGH_FOR_A_MODEL = 400_000, 8000


def prepare_chains(request: PrepareChains, data: FoldedProblem) -> ChainTarget:
    return solver_for(data.problem).chain_target(request.walk)


def run_chain(
    request: RunChain, data: FoldedProblem, target: ChainTarget, earlier: Chain | None = None
) -> Chain:
    rng = generator_for(request.seed)
    return solver_for(data.problem).sample(target, request.length, rng, earlier)


def fit_weights(
    request: FitWeights, data: FoldedProblem, near: MethodWeights | None = None
) -> MethodWeights:
    """Every method's weights: on all rows, or without a fold, where the chains' methods join in."""
    problem, methods = data.problem, {}
    if request.models:
        problem = replace(problem, predictions=problem.predictions.take(request.models, axis=-1))
    solver = solver_for(problem)
    if request.fold is not None:
        rows = np.flatnonzero(data.splitter.train_rows(request.fold))
        if len(rows) > (most := max(ENOUGH_ROWS, ENOUGH_FOR_A_MODEL * solver.models)):
            rows = np.sort(generator_for(request.seed, "rows").choice(rows, most, replace=False))
        solver = solver.take(rows)
    for name, method in METHODS.items():
        progress.report(name)
        started = time.perf_counter()
        found = method(solver, near.methods[name].weights if near else None)
        methods[name] = replace(found, seconds=time.perf_counter() - started)
    if request.fold is not None:
        target = solver.chain_target(request.walk)
        chain = solver.sample(target, HELD_OUT_DRAWS, generator_for(request.seed), None)
        methods |= {"mcmc_mean": Weights(chain.draws.mean(0)), "mcmc_best": Weights(chain.best)}
    if request.models:
        places = np.eye(data.problem.predictions.shape[-1])[request.models]
        methods = {
            name: replace(fit, weights=fit.weights @ places) for name, fit in methods.items()
        }
    return MethodWeights(methods, solver.rows)
