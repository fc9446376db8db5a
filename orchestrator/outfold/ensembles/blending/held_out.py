"""Each fold's own ensemble on that fold's rows. Every claim about new rows is made from these."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.blending.scores import Gain
from outfold.ensembles.blending.weighing import judged_folds
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.model.postprocessing.base import Prediction
from outfold_tasks.blending.methods import CONSTANT
from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.blocks import in_blocks
from outfold_tasks.values import Array


@dataclass(frozen=True)
class HeldOut:
    rows: Rows  # those that are judged, fold by fold
    index: Array  # of them among the job's rows
    prediction: Prediction
    by_method: dict[str, Array]  # had every fold picked that method

    @classmethod
    def of(cls, blend: Blend) -> "HeldOut":
        weighing = blend.weighing
        tests = judged_folds(weighing.rows.splitter, ())
        judged, predictions, done = np.concatenate(list(tests.values())), [], 0
        shape = len(judged), *weighing.rows.metric.shape
        by_method = {name: np.empty(shape) for name in weighing.weights[()].methods}
        parts = (
            (fold, test[rows]) for fold, test in tests.items() for rows in in_blocks(len(test))
        )
        for fold, index in parts:
            fit, batch = blend.by_fold[fold], blend.batch.take(weighing.index[index])
            predictions.append(fit.ensemble.predict(batch))
            adjust = fit.ensemble.without_additions().post_process
            for name, values in weighing.predictions((fold,), index).items():
                # What corrects models would spoil a constant that stands beside them.
                is_plain = name == CONSTANT != fit.method
                own = values if is_plain else adjust(values, batch).values
                by_method[name][done : done + len(index)] = own
            done += len(index)
        bounds = None
        if predictions[0].bounds:
            low, high = np.hstack([np.array(prediction.bounds) for prediction in predictions])
            bounds = low, high
        values = np.concatenate([prediction.values for prediction in predictions])
        if [name for name, w in blend.shipped.ensemble.weights.items() if w] == [blend.best_single]:
            by_method["best_single"] = values  # it is what ships, and one model has one score
        rows = weighing.rows.take(judged)
        return cls(rows, weighing.index[judged], Prediction(values, bounds), by_method)

    @property
    def values(self) -> Array:
        return self.prediction.values

    def score(self, predicted: Array) -> float:
        return self.rows.metric.score(predicted, self.rows.observed)

    def gain_over(self, name: str, rival: Array, tries: int = 1) -> Gain:
        """How much lower the loss is than a rival's on the same rows, with a 95% interval.

        The interval is widened for so many `tries` at these rows, one of which may have been lucky.
        """
        metric, observed = self.rows.metric, self.rows.winsorised
        mean, error = paired_gain(
            metric.influence(rival, observed),
            metric.influence(self.values, observed),
            self.rows.splitter.clusters,
        )
        margin = error * NormalDist().inv_cdf(1 - 0.025 / tries)
        return Gain(name, mean, (mean - margin, mean + margin), self.score(rival))

    def total_ratio(self) -> float | None:
        """Predicted over actual. None for classes or several quantiles, and where gains and losses cancel."""
        observed = self.rows.observed
        total = float(observed.target @ observed.weights)
        cancels = abs(total) <= 0.05 * float(np.abs(observed.target) @ observed.weights)
        if self.rows.metric.classifies or self.rows.metric.shape or cancels:
            return None
        return float(observed.expected(self.values) @ observed.weights) / total
