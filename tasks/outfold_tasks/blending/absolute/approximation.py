"""The posterior's widths for absolute errors, and a normal approximation to it."""

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.absolute.deviations import BLOCK, Deviations
from outfold_tasks.blending.posterior import Posterior, learn
from outfold_tasks.values import Array

BANDWIDTH = 0.4  # of the density of errors at zero, in local mean errors
ENOUGH_ROWS = 100_000  # to measure a curvature


def posterior_for(problem: Deviations, centre: Array) -> tuple[Posterior, Array]:
    """The posterior, and the curvature of the expected sum of absolute errors."""
    slope = (np.sign(problem.residuals(centre)) + problem.tilt) @ problem.predictions
    sample = problem.thinned(max(ENOUGH_ROWS, 300 * problem.models))
    curvature, relative_error = _curvature(sample, centre)
    curvature *= problem.rows / sample.rows
    noise = _gram(sample, np.ones(sample.rows) - sample.tilt**2)
    noise *= problem.design_effect * problem.rows / sample.rows
    return learn(centre, slope, noise, curvature, relative_error), curvature


def _curvature(problem: Deviations, weights: Array) -> tuple[Array, float]:
    """Of the expected sum of absolute errors. Also a typical error over a typical prediction."""
    residuals = problem.residuals(weights)
    predicted = problem.target - residuals
    widths = BANDWIDTH * _local_spread(predicted, residuals)
    curvature = _gram(problem, widths**2 / (residuals**2 + widths**2) ** 1.5)
    return curvature, widths.mean() / BANDWIDTH / (np.abs(predicted).mean() or 1)


def approximate(problem: Deviations, posterior: Posterior, curvature: Array) -> tuple[Array, Array]:
    """A normal approximation: w = mean + basis @ u, with u standard normal.

    Newton's method runs on the objective with each kink smoothed over its row's own uncertainty.
    Only the chains' speed depends on how good the result is.
    """
    mean, residuals = posterior.centre, problem.residuals(posterior.centre)
    basis = posterior.basis(curvature)
    for _ in range(2):
        progress.report("finding the posterior's shape")
        widths = 1.25 * problem.rough_norms(basis) + 1e-30 * posterior.scale
        for _ in range(3):
            pull = (
                problem.predictions.T
                @ (np.tanh(residuals / widths) + problem.tilt)
                / posterior.scale
            )
            move = basis @ (basis.T @ (pull - posterior.prior_slope(mean)))
            change = problem.predictions @ move
            length = _step_length(posterior, mean, move, residuals, change, widths, problem.tilt)
            mean, residuals = mean + length * move, residuals - length * change
        near = np.abs(residuals) < 4 * widths
        bends = (1 - np.tanh(residuals[near] / widths[near]) ** 2) / widths[near]
        basis = posterior.basis(_gram(problem.take(near), bends))
    return mean, basis


def _local_spread(predicted: Array, residuals: Array) -> Array:
    """The mean absolute residual among rows with a similar prediction."""
    sample = predicted[:: 1 + len(predicted) // 5000]
    edges = np.quantile(sample, np.linspace(0, 1, min(20, 1 + len(predicted) // 100) + 1)[1:-1])
    bins, sizes = np.searchsorted(edges, predicted), np.abs(residuals)
    spread = np.bincount(bins, sizes) / np.maximum(np.bincount(bins), 1)
    floor = 1e-3 * sizes.mean() + 1e-9 * np.abs(predicted).mean() or 1.0
    return np.asarray(spread[bins] + floor)


def _gram(problem: Deviations, row_weights: Array) -> Array:
    gram, roots = np.zeros((problem.models, problem.models)), np.sqrt(row_weights)[:, None]
    for at in range(0, problem.rows, BLOCK):
        block = problem.predictions[at : at + BLOCK] * roots[at : at + BLOCK]
        gram += block.T @ block
    return gram


def _step_length(
    posterior: Posterior,
    mean: Array,
    move: Array,
    residuals: Array,
    change: Array,
    widths: Array,
    tilt: Array | float,
) -> float:
    """Halve the step while it would climb the far side of the valley."""

    def slope(length: float) -> float:
        fit = -change @ (np.tanh((residuals - length * change) / widths) + tilt) / posterior.scale
        return float(fit + move @ posterior.prior_slope(mean + length * move))

    length, at_start = 1.0, slope(0)
    while length > 1e-9 and slope(length) > -0.5 * at_start:
        length /= 2
    return length
