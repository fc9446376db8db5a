"""The posterior that the default chains sample:

    -log p(w) = sum |target - predictions @ w| / scale  +  |w - centre|^2 / (2 sd^2)

`centre` is greedy selection's answer. `scale` and `sd` are learned from the same rows.
"""

from dataclasses import dataclass

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.methods import greedy
from outfold_tasks.blending.problem import BLOCK, Problem
from outfold_tasks.values import Array

PRIOR_SDS = np.geomspace(1e-3, 3, 50)


@dataclass(frozen=True)
class Posterior:
    centre: Array
    sd: float
    scale: float


def learn(problem: Problem) -> tuple[Posterior, Array]:
    """The posterior, and the curvature of the expected sum of absolute errors.

    If the best weights lie `sd` from the centre, the objective's slope at the centre is normal with
    covariance `noise + sd^2 curvature^2`. That gives each `sd` a likelihood, and it stays honest
    when errors grow with the prediction, as a Laplace model's own evidence does not.
    """
    centre = greedy(problem)["weights"]
    residuals = problem.residuals(centre)
    widths = 0.4 * _local_spread(problem.target - residuals, residuals)
    curvature = _gram(problem, widths**2 / (residuals**2 + widths**2) ** 1.5)
    noise = _gram(problem, np.ones(problem.rows))
    slope = problem.predictions.T @ np.sign(residuals)

    strengths, directions = np.linalg.eigh(noise)
    kept = strengths > 1e-14 * strengths[-1]
    whiten = directions[:, kept] / np.sqrt(strengths[kept])
    axes, reach, _ = np.linalg.svd(whiten.T @ curvature, full_matrices=False)
    variances = 1 + np.outer(PRIOR_SDS, reach) ** 2
    evidence = -0.5 * (np.log(variances) + (slope @ whiten @ axes) ** 2 / variances).sum(1)
    belief = evidence + _log_hyperprior(problem.models)
    belief = np.exp(belief - belief.max())
    sd = float(np.exp(np.average(np.log(PRIOR_SDS), weights=belief)))

    # With this scale the likelihood is as wide as the optimum's own sampling error.
    stiffness = float(np.trace(whiten.T @ curvature @ whiten))
    scale = kept.sum() / stiffness if stiffness > 0 else 1.0
    return Posterior(centre, sd, float(scale)), curvature


def approximate(problem: Problem, posterior: Posterior, curvature: Array) -> tuple[Array, Array]:
    """A normal approximation: w = mean + basis @ u, with u standard normal.

    Newton's method runs on the objective with each kink smoothed over its row's own uncertainty.
    Only the chains' speed depends on how good the result is.
    """
    mean, residuals = posterior.centre, problem.residuals(posterior.centre)
    basis = _basis(curvature, posterior)
    for _ in range(3):
        progress.report("finding the posterior's shape")
        widths = 1.25 * problem.row_norms(basis) + 1e-30 * posterior.scale
        for _ in range(3):
            pull = problem.predictions.T @ np.tanh(residuals / widths) / posterior.scale
            move = basis @ (basis.T @ (pull - (mean - posterior.centre) / posterior.sd**2))
            change = problem.predictions @ move
            length = _step_length(posterior, mean, move, residuals, change, widths)
            mean, residuals = mean + length * move, residuals - length * change
        near = np.abs(residuals) < 4 * widths
        bends = (1 - np.tanh(residuals[near] / widths[near]) ** 2) / widths[near]
        basis = _basis(_gram(problem.take(near), bends), posterior)
    return mean, basis


def _log_hyperprior(models: int) -> Array:
    """Log-normal, round a correction whose whole length is a quarter of the weights' sum."""
    return np.asarray(-0.5 * np.log(PRIOR_SDS * np.sqrt(models) / 0.25) ** 2 / 0.75**2)


def _local_spread(predicted: Array, residuals: Array) -> Array:
    """The mean absolute residual among rows with a similar prediction."""
    sample = predicted[:: 1 + len(predicted) // 5000]
    edges = np.quantile(sample, np.linspace(0, 1, min(20, 1 + len(predicted) // 100) + 1)[1:-1])
    bins, sizes = np.searchsorted(edges, predicted), np.abs(residuals)
    spread = np.bincount(bins, sizes) / np.maximum(np.bincount(bins), 1)
    floor = 1e-3 * sizes.mean() + 1e-9 * np.abs(predicted).mean() or 1.0
    return np.asarray(spread[bins] + floor)


def _gram(problem: Problem, row_weights: Array) -> Array:
    gram, roots = np.zeros((problem.models, problem.models)), np.sqrt(row_weights)[:, None]
    for at in range(0, problem.rows, BLOCK):
        block = problem.predictions[at : at + BLOCK] * roots[at : at + BLOCK]
        gram += block.T @ block
    return gram


def _basis(curvature: Array, posterior: Posterior) -> Array:
    """The symmetric root of the covariance: unlike eigenvectors, it has no arbitrary signs."""
    strengths, directions = np.linalg.eigh(curvature / posterior.scale)
    precisions = np.maximum(strengths, 0) + posterior.sd**-2
    return np.asarray(directions / np.sqrt(precisions) @ directions.T)


def _step_length(
    posterior: Posterior, mean: Array, move: Array, residuals: Array, change: Array, widths: Array
) -> float:
    """Halve the step while it would climb the far side of the valley."""

    def slope(length: float) -> float:
        fit = -change @ np.tanh((residuals - length * change) / widths) / posterior.scale
        return float(fit + move @ (mean + length * move - posterior.centre) / posterior.sd**2)

    length, at_start = 1.0, slope(0)
    while length > 1e-9 and slope(length) > -0.5 * at_start:
        length /= 2
    return length
