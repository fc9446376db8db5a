"""Tweedie deviances, whose best answer is the mean: counts (power 1), amounts (2) and between."""

import math
from functools import partial
from typing import ClassVar

import numpy as np

from outfold_tasks.metrics.base import Observed, Parameter, SmoothMetric
from outfold_tasks.metrics.objective import Decoder, Objective, training_weights
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.values import Array

MIN_OUTPUT = -12.0  # the log of a prediction over the mean


class Tweedie(SmoothMetric):
    title = "Tweedie deviance"
    definition = "the usual loss for amounts that are often 0"
    losses: ClassVar[tuple[str, ...]] = ("tweedie",)
    parameter: ClassVar[Parameter | None] = Parameter(default=1.5, low=1, high=2)
    domain = "at least 0"
    link = "log"
    has_intercept = True
    power: float

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self.power = spec.parameter or self.power
        self.degree = 2 - self.power

    def outside_domain(self, target: Array) -> Array:
        return target < 0

    def clipped(self, predicted: Array) -> Array:
        return np.maximum(predicted, self.spec.floor)

    def row_losses(self, predicted: Array, target: Array) -> Array:
        p = self.power
        saturated = target ** (2 - p) / ((1 - p) * (2 - p))
        return np.asarray(2 * saturated + self.margin_losses(np.log(predicted), target))

    def best_constant(self, observed: Observed) -> Array:
        rates = self.per_exposure(observed)
        return np.asarray(np.average(rates.target, weights=rates.weights))

    def intercept(self, margins: Array, observed: Observed) -> Array:
        top = margins.max()  # taken out, so that neither sum overflows or vanishes
        expected = observed.expected(np.exp(margins - top)) @ observed.weights
        actual = observed.target @ observed.weights or self.spec.floor * observed.weights.sum()
        return np.asarray(np.log(actual / expected) - top)

    def objective(self, loss: str, transform: str, shift: float, observed: Observed) -> Objective:
        return log_link_objective(self.per_exposure(observed), self.power, self.spec.floor)

    def margin_losses(self, margins: Array, labels: Array) -> Array:
        fitted, observed = _terms(margins, labels, self.power)
        fitted *= 2 / (2 - self.power)
        observed *= 2 / (self.power - 1)
        fitted += observed
        return fitted

    def margin_slopes(self, margins: Array, labels: Array) -> tuple[Array, Array]:
        (fitted, observed), p = _terms(margins, labels, self.power), self.power
        return 2 * (fitted - observed), 2 * ((2 - p) * fitted + (p - 1) * observed)


class Poisson(Tweedie):
    title = "Poisson deviance"
    definition = "the usual loss for counts"
    losses = ("poisson",)
    parameter = None
    power = 1

    def row_losses(self, predicted: Array, target: Array) -> Array:
        ratios = np.where(target > 0, target, predicted) / predicted
        return np.asarray(2 * (target * np.log(ratios) - target + predicted))

    def margin_losses(self, margins: Array, labels: Array) -> Array:
        losses = np.exp(margins + math.log(2))
        margins *= 2 * labels
        losses -= margins
        return np.asarray(losses)


class Gamma(Tweedie):
    title = "gamma deviance"
    definition = "the usual loss for positive amounts, about a squared relative error"
    losses = ("gamma",)
    parameter = None
    domain = "above 0"
    power = 2

    def outside_domain(self, target: Array) -> Array:
        return target <= 0

    def row_losses(self, predicted: Array, target: Array) -> Array:
        ratios = target / predicted
        return np.asarray(2 * (ratios - np.log(ratios) - 1))

    def margin_losses(self, margins: Array, labels: Array) -> Array:
        return np.asarray(2 * (margins + labels * np.exp(-margins)))


def log_link_objective(rates: Observed, power: float, floor: float = 0.0) -> Objective:
    """Labels are over their mean. Hessians are in units of information: for counts, expected events."""
    mean = max(float(np.average(rates.target, weights=rates.weights)), floor) or 1.0
    labels, weights = (rates.target / mean).astype(np.float32), training_weights(rates.weights)
    slopes = labels - 1 if weights is None else (labels - 1) * weights
    dispersion = float(np.mean(slopes**2)) or 1.0
    limits = MIN_OUTPUT, math.log(max(float(labels.max()), 1))
    decoder = Decoder(link="log", start=np.array([math.log(mean)]))
    return Objective(labels, weights, decoder, partial(_derivatives, power, dispersion), limits)


def _derivatives(
    power: float, dispersion: float, outputs: Array, labels: Array, weights: Array | None
) -> tuple[Array, Array]:
    """The hessian is the mean of two terms that are equal on average, so no Newton step exceeds 2."""
    fitted, observed = _terms(outputs.clip(-30, 30), labels, power)
    scale = 1 / dispersion if weights is None else weights / dispersion
    return (fitted - observed) * scale, (fitted + observed) * (scale / 2)


def _terms(margins: Array, labels: Array, power: float) -> tuple[Array, Array]:
    """mean^(2 - power) and label x mean^(1 - power). The slope in the margin is their difference."""
    if power == 1:
        return np.exp(margins), labels
    return np.exp((2 - power) * margins), labels * np.exp((1 - power) * margins)
