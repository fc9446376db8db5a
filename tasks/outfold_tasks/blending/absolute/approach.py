"""Getting so near to the optimum that only a few times as many residuals as models can still change sign.

It is Newton's method on the loss with its kinks rounded, ever more narrowly (Madsen and Nielsen 1993).
As the steps shrink, most rows drop out of play, and count only by their constant pull.
"""

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.absolute.deviations import Deviations
from outfold_tasks.blending.quadratic import Quadratic
from outfold_tasks.blending.solver import Constraints
from outfold_tasks.values import Array

MAX_ROUNDS, MAX_STEPS = 4, 20
MIN_ROUNDED, MAX_BENDING = 5, 20  # rows, for each model
MARGIN = 5  # the rows that stay in play, over those that are rounded


def approach(problem: Deviations, rules: Constraints, weights: Array, crossing: int) -> Array:
    """About so many residuals are `crossing` zero on the way."""
    residuals = problem.residuals(weights)
    for _ in range(MAX_ROUNDS):
        progress.report("approaching the optimum")
        weights, expected = _descend(problem, rules, weights, residuals, crossing)
        residuals = problem.residuals(weights)
        crossing = int(np.count_nonzero(expected * residuals < 0))
        if crossing <= problem.models // 4:
            break
        crossing *= 3
    return weights


def _descend(
    problem: Deviations, rules: Constraints, weights: Array, residuals: Array, crossing: int
) -> tuple[Array, Array]:
    """Also each residual as it was last seen."""
    rows, leverage = problem.predictions, problem.leverage
    seen, index = residuals.copy(), np.arange(problem.rows)
    settled, fewest = np.zeros(problem.models), MIN_ROUNDED * problem.models
    rounded = max(fewest, crossing)
    for number in range(MAX_STEPS):
        safety = np.abs(residuals) / leverage
        sample = safety[:: 1 + len(rows) // 20_000]
        edge, far = np.quantile(sample, np.minimum(1, np.array([1, MARGIN]) * rounded / len(rows)))
        if not edge:  # that many are exactly 0
            break
        widths = edge * leverage
        pulls = (residuals / widths).clip(-1, 1) + problem.tilts(index)
        pull = settled + pulls @ rows
        bending = np.flatnonzero(safety <= edge)
        stride = 1 + len(bending) // (MAX_BENDING * problem.models)
        roots = rows[bending[::stride]] * np.sqrt(stride / widths[bending[::stride], None])
        if number and MARGIN * rounded < len(rows) / 3:
            kept = np.flatnonzero(safety <= far)
            rows, index, residuals = rows[kept], index[kept], residuals[kept]
            leverage, widths = leverage[kept], widths[kept]
            settled = pull - pulls[kept] @ rows
        move = Quadratic(roots.T @ roots, rules).minimum(weights, -pull) - weights
        change = rows @ move
        constant = float(settled @ move + problem.tilted_sum(change, index))
        length = _length(residuals / widths, change, widths, constant)
        weights, before, residuals = weights + length * move, residuals, residuals - length * change
        seen[index], crossed = residuals, int(np.count_nonzero(before * residuals < 0))
        if rounded == fewest and crossed <= problem.models:
            break
        rounded = max(fewest, rounded // 5, min(rounded, int(crossed / length)))
    return weights, seen


def _length(scaled: Array, change: Array, widths: Array, constant: float) -> float:
    """Of a step, up to 1, after which the rounded loss hardly falls or rises."""

    def fall(length: float) -> float:
        return float(constant + (scaled - length * change / widths).clip(-1, 1) @ change)

    length, at_start = 1.0, fall(0)
    while length > 1e-3 and (there := fall(length)) < -0.3 * at_start < 0:
        length *= at_start / (at_start - there)
    return length
