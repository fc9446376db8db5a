"""Predictions to start from. They are added to a model's own, on the metric's link scale.

No learner needs to know of them. It is given rows on which the same loss asks only for a correction.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold_tasks.metrics.base import Metric, Observed, metric_for
from outfold_tasks.metrics.links import logistic, logit
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Offset:
    """Its methods take `values` [row] of the feature."""

    spec: MetricSpec
    feature: int  # holds (prediction - origin) / unit
    origin: float = 0.0
    unit: float = 1.0
    level: float = 0.0  # the learner sees each row as if its offset had this margin
    least: float | None = None  # 0, if no target is negative

    @property
    def metric(self) -> Metric:
        return metric_for(self.spec)

    def fitted(self, values: Array, observed: Observed) -> Self:
        """With the level under which the learner's target keeps its mean, or else its least value."""
        metric, margins = self.metric, self._margins(values)
        if metric.has_intercept:
            mean = metric.margins(metric.best_constant(observed))
            return replace(self, level=float(mean - metric.intercept(margins, observed)))
        targets = metric.margins(metric.per_exposure(observed).target)
        level = float(targets.min() - (targets - margins).min())
        return replace(self, level=level, least=0.0 if targets.min() >= 0 else None)

    def removed(self, values: Array, observed: Observed) -> Observed:
        """The rows as the learner is to see them."""
        metric, shifts = self.metric, self._margins(values) - self.level
        if metric.classifies:
            surprises = _surprises(logit(metric.best_constant(observed)), shifts, observed.target)
            return replace(observed, weights=observed.weights * surprises)
        if metric.link == "log":
            return replace(observed, exposure=observed.expected(np.exp(shifts)))
        targets = metric.margins(observed.target) - observed.expected(shifts)
        return replace(observed, target=self._within_range(metric.from_margins(targets)))

    def restored(self, values: Array, predicted: Array) -> Array:
        """From the learner's predictions [row(, output)]."""
        margins = self.metric.margins(predicted.astype(float)).T + self._margins(values)
        return self._within_range(self.metric.from_margins(margins.T - self.level))

    def _margins(self, values: Array) -> Array:
        return self.metric.margins(values.astype(float) * self.unit + self.origin)

    def _within_range(self, amounts: Array) -> Array:
        return amounts if self.least is None else np.maximum(amounts, self.least)


def _surprises(usual: Array, shifts: Array, classes: Array) -> Array:
    """The offset's chance of the class that a row is not of, over the usual chance of that class.

    As weights, these take `shifts` out of the log-odds, as local case-control sampling does (Fithian
    and Hastie 2014).
    """
    signs = 1 - 2 * classes
    return np.asarray(logistic(signs * (usual + shifts)) / logistic(signs * usual))
