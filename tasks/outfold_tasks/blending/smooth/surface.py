"""A smooth blend's total loss as a function of its weights, with its first two derivatives."""

from dataclasses import dataclass, replace

import numpy as np

from outfold_tasks.blending.rebasing import Rebased, rebase
from outfold_tasks.blending.records import Problem
from outfold_tasks.metrics.base import Observed, SmoothMetric
from outfold_tasks.values import Array

CELLS = 120_000  # at a time, so that intermediate results stay in the processor's cache


@dataclass(frozen=True)
class Surface:
    """Margins are `level + weights @ columns`, for weights as `rebased` measures them."""

    metric: SmoothMetric
    observed: Observed
    columns: Array  # [model, (class,) row]
    level: Array  # [(class,) 1]
    labels: Array  # [(class,) row]
    row_weights: Array  # with exposure, and over the mean of the user's
    rebased: Rebased

    @classmethod
    def of(cls, metric: SmoothMetric, problem: Problem) -> "Surface":
        rates = metric.per_exposure(problem.observed)
        rebased = Rebased(problem.predictions, metric.labels(rates.target))
        if not metric.has_intercept:
            rebased = rebase(rebased.predictions, rebased.target)
        columns = _transposed(rebased.predictions)
        row_weights = rates.weights / problem.observed.weights.mean()
        level = np.zeros((*metric.shape, 1))
        surface = cls(
            metric, problem.observed, columns, level, rebased.target, row_weights, rebased
        )
        if not metric.has_intercept:
            return surface
        # About their weighted means, the columns' weights hardly move the best intercept.
        equal = np.full(len(columns), 1 / len(columns))
        bends = surface.balanced(equal).slopes(equal)[1]
        means = np.einsum("m...r,...r->m...", columns, bends) / bends.sum(-1)
        columns -= means[..., None]
        return replace(surface, level=means.mean(0)[..., None]).balanced(equal)

    @property
    def rows(self) -> int:
        return len(self.row_weights)

    def margins(self, weights: Array) -> Array:
        return np.asarray(self.level + np.tensordot(weights, self.columns, 1))

    def balanced(self, weights: Array) -> "Surface":
        intercept = self.metric.intercept(self.margins(weights).T, self.observed)
        return replace(self, level=self.level + intercept[..., None])

    def slopes(self, weights: Array) -> tuple[Array, Array]:
        """Each row's weighted first and second derivative in its margin."""
        first, second = self.metric.margin_slopes(self.margins(weights), self.labels)
        return first * self.row_weights, second * self.row_weights

    def block_totals(self, margins: Array, rows: slice) -> Array:
        """[candidate], for margins [candidate, (class,) row] that lack the level. It overwrites them."""
        margins += self.level
        return np.asarray(
            self.metric.margin_losses(margins, self.labels[..., rows]) @ self.row_weights[rows]
        )

    def totals(self, candidates: Array) -> Array:
        """[candidate] total losses, up to one constant, for weights [candidate, model]."""
        totals = np.zeros(len(candidates))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in self._blocks(len(candidates)):
                totals += self.block_totals(
                    np.tensordot(candidates, self.columns[..., rows], 1), rows
                )
        return np.where(np.isnan(totals), np.inf, totals)

    def total(self, weights: Array) -> float:
        return float(self.totals(weights[None])[0])

    def derivatives(self, weights: Array) -> tuple[Array, Array]:
        """The total's gradient [model] and hessian [model, model]."""
        first, second = self.slopes(weights)
        models = len(self.columns)
        hessian = np.zeros((models, models))
        for rows in self._blocks(models):
            block, bends = self.columns[..., rows], second[..., rows]
            if block.ndim == 3:  # softmax ignores what a row's classes share
                block = block - (block * bends).sum(1, keepdims=True) / bends.sum(0)
            roots = (block * np.sqrt(bends)).reshape(models, -1)
            hessian += roots @ roots.T
        return self.columns.reshape(models, -1) @ first.ravel(), hessian

    def gradient_noise(self, weights: Array) -> Array:
        """The covariance [model, model] of the gradient, over samples of rows."""
        first, models = self.slopes(weights)[0], len(self.columns)
        noise = np.zeros((models, models))
        for rows in self._blocks(models):
            products = self.columns[..., rows] * first[..., rows]
            gradients = products.sum(1) if products.ndim == 3 else products
            noise += gradients @ gradients.T
        return noise

    def _blocks(self, depth: int) -> list[slice]:
        width = max(64, CELLS // (depth * self.level.size))
        return [slice(at, at + width) for at in range(0, self.rows, width)]


def _transposed(predictions: Array) -> Array:
    columns = np.empty(predictions.shape[::-1])
    for at in range(0, len(predictions), 1024):
        columns[..., at : at + 1024] = predictions[at : at + 1024].T
    return columns
