"""Under MAE and pinball loss, the best answer for a discrete target is a value that occurs."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.values import Array

LEAST_SHARE, FEWEST_ROWS = 0.001, 3  # for a value to be common
LEAST_COVERED, WHOLLY_DISCRETE = 0.1, 0.98  # of the rows, by all such values
REACHES = (10.0, 1.0, 0.3)  # in mean errors


@dataclass(frozen=True)
class Rounding:
    values: list[float]  # sorted
    reach: float  # a prediction that is further from them all stays as it is

    def apply(self, predicted: Array) -> Array:
        values = np.array(self.values)
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, predicted)]
        return np.where(np.abs(nearest - predicted) <= self.reach, nearest, predicted)


def find_rounding(
    metric: Metric, held_out: Array, observed: Observed, clusters: Array
) -> Rounding | None:
    """The one that helps held-out predictions most, if by more than its standard error."""
    if not metric.ignores_distance or observed.exposure is not None:
        return None
    values, counts = np.unique(observed.target, return_counts=True)
    common = counts >= max(FEWEST_ROWS, LEAST_SHARE * len(observed))
    if counts[common].sum() < LEAST_COVERED * len(observed):
        return None
    error = float(np.abs(held_out - observed.target).mean())
    reaches = REACHES[:1] if counts[common].sum() > WHOLLY_DISCRETE * len(observed) else REACHES
    choices = [Rounding(values[common].tolist(), reach * error) for reach in reaches]
    best = min(choices, key=lambda choice: metric.loss(choice.apply(held_out), observed))
    before, after = (metric.influence(own, observed) for own in (held_out, best.apply(held_out)))
    gain, standard_error = paired_gain(before, after, clusters)
    return best if gain > standard_error else None
