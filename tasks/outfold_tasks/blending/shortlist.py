"""Which of many models earn a place in a blend, judged quickly on a sample of the rows."""

from collections.abc import Collection

import numpy as np

from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.values import Array, generator_for

BAGS = 4
MAX_ROWS, MAX_ROWS_OF_RARE_EVENTS = 12_000, 50_000


def sample_rows(index: Array, strata: Array | None) -> Array:
    """Enough of them to judge by: more, where few lie outside the commonest stratum."""
    rarer = 0.5 if strata is None else 1 - np.bincount(strata[index]).max() / len(index)
    most = int(np.clip(MAX_ROWS * 0.2 / max(rarer, 1e-9), MAX_ROWS, MAX_ROWS_OF_RARE_EVENTS))
    return generator_for("shares").permutation(index)[:most]


def greedy_shares(problem: Problem) -> Array:
    """[model] its weight in a greedy blend, averaged over random halves of the rows."""
    return solver_for(problem).greedy_on_halves(BAGS)


def shortlist(shares: Array, certain: Collection[int], size: int) -> list[int]:
    """The models that are `certain`, and so many of those with the largest shares."""
    best = np.argsort(-shares, kind="stable")[:size]
    return sorted({*certain, *best[shares[best] > 0].tolist()})
