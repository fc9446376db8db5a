"""Moves each predicted quantile until its share of targets lie at or below it, and uncrosses them.

Models draw outer quantiles too near the median, as they have partly learned their own rows' noise.
The shifts come from cross-validated errors (Romano et al. 2019). Sorting never raises the pinball
loss (Chernozhukov et al. 2010).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.postprocessing.base import FittingRows, PostProcessor, Prediction
from outfold_tasks.metrics.base import Observed
from outfold_tasks.values import Array, as_array

MIN_UNIT = 0.25  # of the median spread, so that quantiles which coincide can still move


@dataclass(frozen=True)
class QuantileCalibration(PostProcessor):
    shifts: list[float]  # [level] in each row's unit
    least: float | None = None  # 0, if no target is negative
    # A row's unit is this plus its spread, from lowest to highest quantile. With None it is 1.
    min_unit: float | None = None

    @classmethod
    def fit(cls, data: FittingRows, predicted: Array) -> Self | None:
        """Shifts that are the same for all rows or grow with the spread, whichever has less loss."""
        metric, observed = data.rows.metric, data.rows.winsorised
        if not (levels := metric.spec.levels):
            return None
        rates = metric.per_exposure(observed)
        choices = [cls.calibrate(levels, predicted, rates, None)]
        min_unit = MIN_UNIT * float(np.median(np.ptp(predicted, axis=1)))
        if min_unit and not data.job.is_monotone:  # the spread may rise or fall with a column
            choices.append(cls.calibrate(levels, predicted, rates, min_unit))
        return min(choices, key=lambda choice: metric.loss(choice.adjusted(predicted), observed))

    @classmethod
    def calibrate(
        cls, levels: tuple[float, ...], predicted: Array, rates: Observed, min_unit: float | None
    ) -> Self:
        """From [row, level] predictions that were made without their own rows."""
        errors = (rates.target[:, None] - np.sort(predicted)) / _units(predicted, min_unit)
        shifts = [
            float(np.quantile(column, level, weights=rates.weights, method="inverted_cdf"))
            for column, level in zip(errors.T, levels, strict=True)
        ]
        return cls(shifts, 0.0 if rates.target.min() >= 0 else None, min_unit)

    def apply(self, prediction: Prediction, batch: Batch) -> Prediction:
        return replace(prediction, values=self.adjusted(prediction.values))

    def adjusted(self, predicted: Array) -> Array:
        moved = np.sort(np.sort(predicted) + _units(predicted, self.min_unit) * self.shifts)
        return moved if self.least is None else np.maximum(moved, self.least)


def _units(predicted: Array, min_unit: float | None) -> Array:
    """[row, 1]."""
    spreads = np.ptp(predicted, axis=1, keepdims=True)
    return as_array(np.ones_like(spreads) if min_unit is None else spreads + min_unit)
