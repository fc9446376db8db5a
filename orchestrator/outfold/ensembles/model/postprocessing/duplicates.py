"""Where rows repeat, a new row that duplicates a training row leans towards that one's target.

Duplicates share a fold, so no model learns how far to trust one. That is found here, by leaving one out.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.postprocessing.base import FittingRows, PostProcessor, Prediction
from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array

MODEL_ROWS = (0.1, 0.3, 1, 3, 10, 30)
CLEARLY = 2  # standard errors; a few large sets of duplicates can show a gain by chance


@dataclass(frozen=True)
class DuplicateLookup(PostProcessor):
    hashes: Array  # sorted
    weights: Array  # [hash] of its rows
    totals: Array  # [hash(, class)] of their weighted targets
    model_rows: float  # how many duplicates the blend's own prediction is worth
    short_text_hashes: bool = False  # as format 2 made them

    @classmethod
    def fit(cls, data: FittingRows, predicted: Array) -> Self | None:
        """None unless duplicates clearly tell what the blend does not know."""
        rows, metric = data.rows, data.rows.metric
        if not rows.has_duplicates or data.job.is_monotone:
            return None
        if metric.spec.levels:  # they would all lean towards one value, and miss their hit rates
            return None
        assert data.batch.features
        hashes, groups = np.unique(data.batch.features.hashes(), return_inverse=True)
        rates = metric.per_exposure(rows.winsorised)
        outcomes = rates.target
        if metric.shape:
            outcomes = rates.target[:, None] == np.arange(*metric.shape)
        weighted = (outcomes.T * rates.weights).T
        weights, totals = np.bincount(groups, rates.weights), np.zeros((len(hashes), *metric.shape))
        np.add.at(totals, groups, weighted)
        others = totals[groups] - weighted, weights[groups] - rates.weights
        losses = {
            worth: metric.loss(_mix(predicted, worth, *others), rows.winsorised)
            for worth in MODEL_ROWS
        }
        best = min(losses, key=losses.__getitem__)
        gain, standard_error = paired_gain(
            metric.influence(predicted, rows.winsorised),
            metric.influence(_mix(predicted, best, *others), rows.winsorised),
            rows.splitter.clusters,
        )
        helps = len(hashes) < len(rows) and gain > CLEARLY * standard_error
        return cls(hashes, weights, totals, best) if helps else None

    def apply(self, prediction: Prediction, batch: Batch) -> Prediction:
        if batch.is_training:  # their scores stand for new rows that are no duplicate
            return prediction
        assert batch.features is not None
        rows = _with_short_hashes(batch.features) if self.short_text_hashes else batch.features
        hashes = rows.hashes()
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        known, values = self.hashes[places] == hashes, prediction.values.copy()
        places = places[known]
        values[known] = _mix(
            values[known], self.model_rows, self.totals[places], self.weights[places]
        )
        return replace(prediction, values=values)

    def describe(self) -> str:
        return "A new row that duplicates a training row leans towards that row's target."

    def remembers(self) -> str:
        return "a hash and the target of each training row, to look up its duplicates"


def _mix(predicted: Array, model_rows: float, totals: Array, weights: Array) -> Array:
    return np.asarray(((model_rows * predicted + totals).T / (model_rows + weights)).T)


def _with_short_hashes(rows: FeatureRows) -> FeatureRows:
    """Each text as 24 bits of the sum of its terms, in place of its length."""
    matrix = rows.matrix.copy()
    for bag in rows.texts:
        totals = np.append(0, np.cumsum(bag.terms, dtype=np.int64))[bag.starts]
        matrix[:, bag.feature] = np.diff(totals) % 2**24
    return FeatureRows(matrix)
