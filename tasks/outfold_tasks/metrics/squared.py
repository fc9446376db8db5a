"""Squared errors, whose best answer is the mean: of the target, or of its logarithm."""

import math
from typing import ClassVar

import numpy as np

from outfold_tasks.metrics.base import Observed, SmoothMetric
from outfold_tasks.metrics.deviance import log_link_objective
from outfold_tasks.metrics.objective import Decoder, Objective, training_weights
from outfold_tasks.metrics.transforms import Transform
from outfold_tasks.values import Array


class RootMeanSquaredError(SmoothMetric):
    title = "RMSE"
    definition = "the root of the mean squared error, in the target's units"
    # A log link bends skewed amounts as a transform would, and keeps the mean.
    losses: ClassVar[tuple[str, ...]] = ("squared", "poisson")
    degree: float | None = 2

    def row_losses(self, predicted: Array, target: Array) -> Array:
        return np.asarray((self.margins(predicted) - self.labels(target)) ** 2)

    def loss(self, predicted: Array, observed: Observed) -> float:
        return math.sqrt(super().loss(predicted, observed))

    def from_surrogate(self, means: Array | float) -> Array:
        return np.asarray(np.sqrt(means))

    def influence(self, predicted: Array, observed: Observed) -> Array:
        """By the delta method."""
        squares, root = super().influence(predicted, observed), self.loss(predicted, observed)
        return np.asarray(root + (squares - root**2) / (2 * root or 1))

    def best_constant(self, observed: Observed) -> Array:
        rates = self.per_exposure(observed)
        return self.from_margins(np.average(self.labels(rates.target), weights=rates.weights))

    def objective(self, loss: str, transform: str, shift: float, observed: Observed) -> Objective:
        rates = self.per_exposure(observed)
        if loss == "poisson" and rates.target.min() >= 0:
            return log_link_objective(rates, power=1)
        values = self.labels(rates.target)
        mean = float(np.average(values, weights=rates.weights))
        sd = math.sqrt(np.average((values - mean) ** 2, weights=rates.weights))
        standard = Transform(power=1, shift=0, centre=mean, scale=sd or 1)
        labels = standard.forward(values).astype(np.float32)
        return Objective(
            labels, training_weights(rates.weights), Decoder(standard, self.link), _derivatives
        )

    def margin_losses(self, margins: Array, labels: Array) -> Array:
        margins -= labels
        return np.square(margins, out=margins)

    def margin_slopes(self, margins: Array, labels: Array) -> tuple[Array, Array]:
        return 2 * (margins - labels), np.full_like(margins, 2)


class RootMeanSquaredLogError(RootMeanSquaredError):
    title = "RMSLE"
    definition = "the root of the mean squared error of log(1 + target), about a relative error"
    losses = ("squared",)
    domain = "at least 0"
    degree = None
    link = "log1p"

    def outside_domain(self, target: Array) -> Array:
        return target < 0

    def clipped(self, predicted: Array) -> Array:
        return np.maximum(predicted, 0)

    def labels(self, target: Array) -> Array:
        return np.asarray(np.log1p(target))


def _derivatives(outputs: Array, labels: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:
        return outputs - labels, np.ones_like(outputs)
    return (outputs - labels) * weights, weights
