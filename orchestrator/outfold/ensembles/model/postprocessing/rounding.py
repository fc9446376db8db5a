"""Under MAE and pinball loss, the best answer for a discrete target is a value that occurs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.postprocessing.base import FittingRows, PostProcessor, Prediction
from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.values import Array

MIN_SHARE, MIN_ROWS = 0.001, 3  # for a value to be common
MIN_COVERED, WHOLLY_DISCRETE = 0.1, 0.98  # of the rows, by all such values
REACHES = (10.0, 1.0, 0.3)  # in mean errors


@dataclass(frozen=True)
class Rounding(PostProcessor):
    values: list[float]  # sorted
    reach: float  # a prediction that is further from them all stays as it is

    @classmethod
    def fit(cls, data: FittingRows, predicted: Array) -> Self | None:
        """The reach that helps most, if by more than its standard error."""
        job, metric, observed = data.job, data.rows.metric, data.rows.winsorised
        if job.rounding == "never" or job.method:
            return None
        if not metric.ignores_distance or observed.exposure is not None:
            return None
        if metric.spec.levels:  # ties would take them off their hit rates
            return None
        values, counts = np.unique(observed.target, return_counts=True)
        units = counts
        if (groups := data.rows.splitter.groups) is not None:  # copies do not make a value common
            pairs = np.unique(
                np.searchsorted(values, observed.target) * (groups.max() + 1) + groups
            )
            units = np.bincount(pairs // (groups.max() + 1))
        common = (units >= MIN_ROWS) & (counts >= MIN_SHARE * len(observed))
        if (covered := counts[common].sum() / len(observed)) < MIN_COVERED:
            return None
        error = float(np.abs(predicted - observed.target).mean())
        reaches = REACHES[:1] if covered > WHOLLY_DISCRETE else REACHES
        choices = [cls(values[common].tolist(), reach * error) for reach in reaches]
        best = min(choices, key=lambda choice: metric.loss(choice.rounded(predicted), observed))
        gain, standard_error = paired_gain(
            metric.influence(predicted, observed),
            metric.influence(best.rounded(predicted), observed),
            data.rows.splitter.clusters,
        )
        return best if gain > standard_error else None

    def apply(self, prediction: Prediction, batch: Batch) -> Prediction:
        return replace(prediction, values=self.rounded(prediction.values))

    def rounded(self, predicted: Array) -> Array:
        values = np.array(self.values)
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, predicted)]
        return np.where(np.abs(nearest - predicted) <= self.reach, nearest, predicted)

    def describe(self) -> str:
        return (
            "Predictions are rounded to targets that occur, which lowers their error. "
            "To keep them as they are, give --rounding never."
        )
