"""The ways to choose weights without chains. A new one needs only an entry in METHODS."""

from collections.abc import Callable
from functools import partial

import numpy as np

from outfold_tasks.blending.problem import Problem
from outfold_tasks.values import Array, Bundle

GREEDY_STEPS = 25


def equal(problem: Problem, _near: Array | None = None) -> Bundle:
    return {"weights": np.full(problem.models, 1 / problem.models)}


def best_single(problem: Problem, _near: Array | None = None) -> Bundle:
    return greedy(problem, steps=1)


def greedy(problem: Problem, _near: Array | None = None, steps: int = GREEDY_STEPS) -> Bundle:
    """Add the model that helps most, with repeats, and keep the best stage (Caruana et al. 2004)."""
    errors, counts = problem.errors, np.zeros(problem.models)
    blend = np.zeros(problem.rows, np.float32)
    best_score, best = np.inf, counts
    width = max(512, 200_000 // problem.models)  # a block of all models' errors fits the cache
    for step in range(1, steps + 1):
        scores = np.zeros(problem.models)
        for at in range(0, problem.rows, width):
            block = errors[:, at : at + width] + blend[at : at + width]
            scores += np.abs(block, out=block) @ np.ones(block.shape[1], np.float32)
        choice = scores.argmin()
        blend += errors[choice]
        counts[choice] += 1
        if scores[choice] / step < best_score:
            best_score, best = scores[choice] / step, counts / step
    return {"weights": best}


def exact(problem: Problem, near: Array | None, *, nonnegative: bool, sum_to_one: bool) -> Bundle:
    # SciPy is slow to import, and the orchestrator wants only the names and `greedy` from here.
    from outfold_tasks.blending.interior import Constraints
    from outfold_tasks.blending.optimum import optimum

    found = optimum(problem, Constraints(nonnegative, sum_to_one), near)
    return {"weights": found.weights, "duality_gap": found.gap}


# Each takes the problem and, if known, its own answer on nearly the same rows. They stand in order
# of trust: where held-out rows cannot tell two methods apart, the earlier is picked.
METHODS: dict[str, Callable[[Problem, Array | None], Bundle]] = {
    "greedy": greedy,
    "simplex": partial(exact, nonnegative=True, sum_to_one=True),
    "nonnegative": partial(exact, nonnegative=True, sum_to_one=False),
    "equal": equal,
    "best_single": best_single,
    "free": partial(exact, nonnegative=False, sum_to_one=False),
}
NAMES = ("mcmc_mean", *METHODS, "mcmc_best")
