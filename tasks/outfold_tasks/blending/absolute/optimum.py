"""The exact minimum, with a duality gap as proof.

Near the optimum few residuals can change sign. The others add up to two rows, one for each sign,
which gives a small problem whose minimum is a lower bound on the whole one's. If the whole problem
meets that bound it is solved; if not, more rows are let in (Portnoy and Koenker 1997).
"""

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.absolute.deviations import Deviations
from outfold_tasks.blending.absolute.interior import solve
from outfold_tasks.blending.records import Weights
from outfold_tasks.blending.solver import Constraints
from outfold_tasks.values import Array

EXACT = 1e-10  # the duality gap to reach, relative to the loss
ROUGH = 1e-5  # enough for a starting point
WORTH_APPROACHING = 5e7  # rows x models^2


def optimum(problem: Deviations, rules: Constraints) -> Weights:
    weights, bound, loss = _minimise(problem, rules, EXACT)
    return Weights(weights, max(0.0, loss - bound / problem.rows))


def _start(problem: Deviations, rules: Constraints) -> tuple[Array, int] | None:
    """Weights, and how many residuals the optimum may take across zero from there. None if most."""
    rows, models = problem.rows, problem.models
    if rows * models**2 > WORTH_APPROACHING and rows > 50 * models:
        from outfold_tasks.blending.absolute.approach import approach  # imports more of SciPy

        sample = problem.thinned(8 * models + 300)
        near, _ = _solve(sample.predictions, sample.target, sample, rules, 1e-2)
        return approach(problem, rules, near, rows // 10), 10 * models + 200
    # A fit to a quarter of the rows moves about sqrt(3 x models x rows) residuals across zero.
    band = int(5 * np.sqrt(models * rows)) + 500
    if 2 * band > rows:
        return None
    near, *_ = _minimise(problem.take(slice(None, None, 4)), rules, ROUGH)
    return near, band


def _minimise(
    problem: Deviations, rules: Constraints, tolerance: float
) -> tuple[Array, float, float]:
    """The weights, a lower bound on the total loss, and their mean loss."""
    start = _start(problem, rules)
    if start and (solution := _within_a_band(problem, rules, *start, tolerance)):
        return solution
    weights, bound = _solve(problem.predictions, problem.target, problem, rules, tolerance)
    return weights, bound, problem.loss(weights)


def _within_a_band(
    problem: Deviations, rules: Constraints, near: Array, band: int, tolerance: float
) -> tuple[Array, float, float] | None:
    residuals = problem.residuals(near)
    signs = np.where(residuals > 0, 1.0, -1.0)
    safety = np.abs(residuals) / problem.leverage
    inside, rounding = np.zeros(problem.rows, bool), 1e-14 * np.abs(problem.target).sum()
    while band < problem.rows:
        progress.report(f"solving on {band:,} rows")
        inside[np.argpartition(safety, band)[:band]] = True
        sides = np.stack([(signs > 0) & ~inside, (signs < 0) & ~inside]).astype(float)
        x = np.vstack([problem.predictions[inside], sides @ problem.predictions])
        y = np.concatenate([problem.target[inside], sides @ problem.target])
        weights, bound = _solve(x, y, problem, rules, tolerance)
        residuals = problem.residuals(weights)
        crossed = np.where(inside, 0, np.maximum(-signs * residuals, 0))
        if 2 * crossed.sum() <= tolerance * max(bound, 0) + rounding:
            return weights, bound, problem.loss_of(residuals)
        if np.count_nonzero(crossed) > band / 10:
            band *= 2
        else:
            inside |= crossed > 0
    return None


def _solve(
    x: Array, y: Array, problem: Deviations, rules: Constraints, tolerance: float
) -> tuple[Array, float]:
    """The tilt is linear in the weights, as is the absolute value of a row that cannot reach zero."""
    if not (tilt := float(np.abs(problem.tilt).max())):
        return solve(x, y, rules, tolerance)
    # No weights that beat equal ones have residuals which add up to more than this.
    equal = np.full(problem.models, 1 / problem.models)
    reach = 2 * problem.rows * problem.loss(equal) / (1 - tilt)
    x = np.vstack([x, problem.tilted_sum(problem.predictions)])
    y = np.append(y, problem.tilted_sum(problem.target) + reach)
    weights, bound = solve(x, y, rules, tolerance * (1 - tilt) / 3)
    return weights, bound - reach
