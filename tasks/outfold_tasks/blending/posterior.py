"""The posterior that the default chains sample:

    -log p(w) = sum |target - predictions @ w| / scale  +  |w - s centre|^2 / (2 sd^2)
                                                        +  (s - 1)^2 / (2 sum_sd^2)

where s is the sum of w. The sum has a prior of its own because it moves predictions far more than
any shift between models does. `centre` comes from greedy selection. It and the three widths are
all learned from the fitting rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.methods import greedy
from outfold_tasks.blending.problem import BLOCK, Problem
from outfold_tasks.values import Array

CENTRE_BAGS, BAG_ROWS = 6, 20_000
# Each width's hyperprior is log-normal. These are the points tried, in its standard deviations.
HYPERPRIOR_GRID = np.linspace(-4, 6, 41)


@dataclass(frozen=True)
class Posterior:
    centre: Array
    sd: float
    sum_sd: float
    scale: float

    @cached_property
    def prior_root(self) -> Array:
        """The prior's energy is half the squared length of `prior_root @ (w - centre)`."""
        shifts = np.eye(len(self.centre)) - self.centre[:, None]
        return np.vstack([shifts / self.sd, np.ones(len(self.centre)) / self.sum_sd])

    def prior_slope(self, weights: Array) -> Array:
        return np.asarray(self.prior_root.T @ (self.prior_root @ (weights - self.centre)))


def learn(problem: Problem) -> tuple[Posterior, Array]:
    """The posterior, and the curvature of the expected sum of absolute errors.

    If the best weights differ from the centre with covariance P, the objective's slope at the
    centre is normal with covariance `noise + curvature P curvature`. That gives each pair of widths
    a likelihood, which stays honest when errors grow with the prediction; a Laplace model's own
    evidence does not.
    """
    centre = _bagged_greedy(problem)
    residuals = problem.residuals(centre)
    predicted = problem.target - residuals
    widths = 0.4 * _local_spread(predicted, residuals)
    curvature = _gram(problem, widths**2 / (residuals**2 + widths**2) ** 1.5)
    strengths, directions = np.linalg.eigh(_gram(problem, np.ones(problem.rows)))
    kept = strengths > 1e-14 * strengths[-1]
    whiten = directions[:, kept] / np.sqrt(strengths[kept])  # makes `noise` the identity

    response = whiten.T @ curvature
    axes, reach, _ = np.linalg.svd(response - response.mean(1, keepdims=True), full_matrices=False)
    slope = np.sign(residuals) @ problem.predictions @ whiten @ axes
    along_sum = response @ centre @ axes
    # A priori, weights shift by about a third of their sum, and predictions by 2% of their error.
    sds = 0.33 / np.sqrt(problem.models) * np.exp(0.75 * HYPERPRIOR_GRID)
    relative_error = min(1, widths.mean() / 0.4 / (np.abs(predicted).mean() or 1))
    sum_sds = 0.02 * relative_error * np.exp(1.25 * HYPERPRIOR_GRID)

    variances = 1 + np.outer(sds, reach) ** 2
    evidence = -(np.log(variances) + slope**2 / variances).sum(1, keepdims=True) / 2
    # The sum adds a term of rank one to that covariance (Sherman and Morrison).
    growth = 1 + np.outer((along_sum**2 / variances).sum(1), sum_sds**2)
    pull = np.outer((along_sum * slope / variances).sum(1), sum_sds) ** 2
    belief = evidence + (pull / growth - np.log(growth)) / 2
    belief -= (HYPERPRIOR_GRID[:, None] ** 2 + HYPERPRIOR_GRID**2) / 2
    belief = np.exp(belief - belief.max())
    sd = np.exp(np.average(np.log(sds), weights=belief.sum(1)))
    sum_sd = np.exp(np.average(np.log(sum_sds), weights=belief.sum(0)))

    # With this scale the likelihood is as wide as the optimum's own sampling error.
    stiffness = float(np.trace(response @ whiten))
    scale = kept.sum() / stiffness if stiffness > 0 else 1.0
    return Posterior(centre, float(sd), float(sum_sd), float(scale)), curvature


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
            move = basis @ (basis.T @ (pull - posterior.prior_slope(mean)))
            change = problem.predictions @ move
            length = _step_length(posterior, mean, move, residuals, change, widths)
            mean, residuals = mean + length * move, residuals - length * change
        near = np.abs(residuals) < 4 * widths
        bends = (1 - np.tanh(residuals[near] / widths[near]) ** 2) / widths[near]
        basis = _basis(_gram(problem.take(near), bends), posterior)
    return mean, basis


def _bagged_greedy(problem: Problem) -> Array:
    """Greedy selection's choices are noisy on few rows, and their mean over halves is less so."""
    if problem.rows > 2 * BAG_ROWS or problem.rows < 2:
        return np.asarray(greedy(problem)["weights"])
    rng = np.random.default_rng(0)
    orders = [rng.permutation(problem.rows) for _ in range(CENTRE_BAGS // 2)]
    halves = [half for order in orders for half in np.array_split(order, 2)]
    return np.asarray(np.mean([greedy(problem.take(half))["weights"] for half in halves], axis=0))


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
    prior = posterior.prior_root.T @ posterior.prior_root
    precisions, directions = np.linalg.eigh(curvature / posterior.scale + prior)
    precisions = np.maximum(precisions, 1e-15 * precisions[-1])
    return np.asarray(directions / np.sqrt(precisions) @ directions.T)


def _step_length(
    posterior: Posterior, mean: Array, move: Array, residuals: Array, change: Array, widths: Array
) -> float:
    """Halve the step while it would climb the far side of the valley."""

    def slope(length: float) -> float:
        fit = -change @ np.tanh((residuals - length * change) / widths) / posterior.scale
        return float(fit + move @ posterior.prior_slope(mean + length * move))

    length, at_start = 1.0, slope(0)
    while length > 1e-9 and slope(length) > -0.5 * at_start:
        length /= 2
    return length
