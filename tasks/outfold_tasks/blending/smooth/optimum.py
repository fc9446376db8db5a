"""The exact minimum of a smooth, convex loss, by Newton's method within the constraints.

These losses' third derivatives are bounded by their second. So once a step moves no margin by more
than a little, no allowed weights can gain over twice what that step promises (Bach 2010).
"""

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.quadratic import Quadratic
from outfold_tasks.blending.records import Weights
from outfold_tasks.blending.smooth.surface import Surface
from outfold_tasks.blending.solver import Constraints

EXACT = 1e-10  # the gain still promised, relative to the loss
SMALL_MOVE = 0.1
MAX_ITERATIONS = 40


def optimum(surface: Surface, rules: Constraints, loss: float) -> Weights:
    """`loss` is a typical mean loss. The gap is in its units."""
    models, change = len(surface.columns), surface.rebased
    weights = np.full(models, 1 / models)
    gap = np.inf
    for iteration in range(MAX_ITERATIONS):
        progress.report(f"Newton step {iteration}")
        here = change.rebased(weights)
        surface = surface.balanced(here)
        gradient, hessian = surface.derivatives(here)
        goal = Quadratic(hessian, rules, change.kept).minimum(weights, gradient)
        step = change.rebased(goal) - here
        promised = max(0.0, -float(gradient @ step + step @ hessian @ step / 2)) / surface.rows
        if promised <= EXACT * loss:
            moved = np.abs(surface.margins(step) - surface.level).max()
            quadratic = not surface.metric.has_intercept
            gap = 2 * promised if quadratic or moved < SMALL_MOVE else gap
            break
        before, length = surface.total(here), 1.0
        while length > 1e-6 and surface.total(here + length * step) > before:
            length /= 2
        weights = weights + length * (goal - weights)
    return Weights(weights, min(gap, loss))  # if classes can be separated, there is no minimum
