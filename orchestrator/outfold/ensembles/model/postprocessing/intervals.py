"""Prediction intervals, by conformal prediction on cross-validated errors.

Each error is measured in its row's own expected size (Papadopoulos et al. 2008). Each band of
predictions then gets its own quantiles of those (Vovk 2012).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.postprocessing.base import FittingRows, PostProcessor, Prediction
from outfold.ensembles.model.postprocessing.error_model import ErrorModel, fit_error_model
from outfold.runs.scheduler import Plan
from outfold_tasks.metrics.base import Observed
from outfold_tasks.values import Array

MAX_BANDS = 10
MISSES_A_BAND = 40  # that it should expect, for its quantiles to be steady
UNBOUNDED = 1e30


@dataclass(frozen=True)
class PredictionIntervals(PostProcessor):
    adjusts = False

    level: float
    edges: list[float]  # between the bands
    below: list[float]  # [band] in expected errors
    above: list[float]
    least: float | None  # 0, if no target is negative
    error_model: ErrorModel | None = None  # without one, every expected error is 1

    @classmethod
    def fit(cls, data: FittingRows, predicted: Array) -> Plan[Self] | None:
        return cls._plan(data.job.interval, data, predicted) if data.job.interval else None

    @classmethod
    def _plan(cls, level: float, data: FittingRows, predicted: Array) -> Plan[Self]:
        expected = data.rows.observed.expected(predicted)
        error_model, sizes = yield from fit_error_model(data, expected)
        known = ~np.isnan(sizes)
        intervals = cls.calibrate(
            level, expected[known], sizes[known], data.rows.observed.take(known)
        )
        return replace(intervals, error_model=error_model)

    @classmethod
    def calibrate(cls, level: float, expected: Array, sizes: Array, observed: Observed) -> Self:
        """From predictions, and expected errors, that were made without their own rows."""
        target = observed.target
        count = int(np.clip(len(target) * (1 - level) / MISSES_A_BAND, 1, MAX_BANDS))
        count = MAX_BANDS // 2 if MAX_BANDS // 2 < count < MAX_BANDS else count
        edges = np.unique(np.quantile(expected, np.linspace(0, 1, count + 1)[1:-1], method="lower"))
        edges = edges[edges < expected.max()]
        band, errors = np.searchsorted(edges, expected), (target - expected) / sizes
        least = 0.0 if target.min() >= 0 else None
        reaches = [
            _reaches(level, errors[rows], observed.weights[rows], target[rows] == least)
            for rows in (band == number for number in range(len(edges) + 1))
        ]
        below, above = map(list, zip(*reaches, strict=True))
        return cls(level, edges.tolist(), below, above, least)

    def apply(self, prediction: Prediction, batch: Batch) -> Prediction:
        expected = batch.amounts(prediction.values)
        sizes = self.error_model.predict(batch, expected) if self.error_model else 1.0
        band = np.searchsorted(self.edges, expected)
        low = expected - np.take(self.below, band) * sizes
        high = expected + np.take(self.above, band) * sizes
        if self.least is not None:
            low = np.minimum(expected, low.clip(self.least))
        return replace(prediction, bounds=(low, high))


def _reaches(level: float, errors: Array, weights: Array, is_least: Array) -> tuple[float, float]:
    """How far below and above a prediction to go, to hold a new error with a chance of `level`.

    Among n errors, a new one falls in each of the n + 1 gaps with equal chance. An interval holds
    its own prediction, and 0 where that is common; what one side then cannot miss, the other may.
    """
    order, count = np.argsort(errors, kind="stable"), len(errors)
    ranked, shares = errors[order], weights / weights.sum()
    chances = np.cumsum(shares[order]) * count / (count + 1)  # that a new error is below each
    misses = 1 - level
    if shares @ is_least > misses / 2:
        below, missed_below = UNBOUNDED, 0.0
    else:
        allowed = max(misses / 2, misses - shares @ (errors > 0))
        first = max(0, int(np.searchsorted(chances, allowed + 1e-9)) - 1)
        below = max(0.0, -float(ranked[first]))
        missed_below = min(chances[first], shares @ (errors < 0) + 1 / (count + 1))
    last = min(count - 1, int(np.searchsorted(chances, missed_below + level - 1e-9)))
    return below, max(0.0, float(ranked[last]))
