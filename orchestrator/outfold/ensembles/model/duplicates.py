"""Where rows repeat, a new row that copies a training row leans towards that one's target.

Copies share a fold, so no model learns how far to trust one. That is found here, by leaving one out.
"""

from dataclasses import dataclass

import numpy as np

from outfold.ensembles.inputs.repeats import row_hashes
from outfold.ensembles.inputs.rows import Rows
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array

MODEL_ROWS = (0.1, 0.3, 1, 3, 10, 30)


@dataclass(frozen=True)
class Recall:
    hashes: Array  # sorted
    weights: Array  # [hash] of its rows
    totals: Array  # [hash(, class)] of their weighted targets
    model_rows: float  # how many copies the blend's own prediction is worth

    def apply(self, rows: FeatureRows, predicted: Array) -> Array:
        hashes = row_hashes(rows.identities())
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        found, leaning = self.hashes[places] == hashes, predicted.copy()
        places = places[found]
        leaning[found] = _mix(
            predicted[found], self.model_rows, self.totals[places], self.weights[places]
        )
        return leaning


def fit_recall(features: FeatureRows, rows: Rows, blend: Array) -> Recall | None:
    """None if copies tell nothing that the blend does not know."""
    metric, live = rows.metric, rows.live
    hashes, groups = np.unique(row_hashes(features.identities())[live], return_inverse=True)
    observed, blend = rows.winsorised.take(live), blend[live]
    rates = metric.per_exposure(observed)
    outcomes = rates.target[:, None] == np.arange(*metric.shape) if metric.shape else rates.target
    weighted = (outcomes.T * rates.weights).T
    weights, totals = np.bincount(groups, rates.weights), np.zeros((len(hashes), *metric.shape))
    np.add.at(totals, groups, weighted)
    others = totals[groups] - weighted, weights[groups] - rates.weights
    losses = {worth: metric.loss(_mix(blend, worth, *others), observed) for worth in MODEL_ROWS}
    best = min(losses, key=losses.__getitem__)
    return (
        Recall(hashes, weights, totals, best)
        if losses[best] < metric.loss(blend, observed)
        else None
    )


def _mix(predicted: Array, model_rows: float, totals: Array, weights: Array) -> Array:
    return np.asarray(((model_rows * predicted + totals).T / (model_rows + weights)).T)
