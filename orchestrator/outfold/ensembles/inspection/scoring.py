"""Every score of some predictions, with its interval, alone or paired with a baseline's."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from outfold.ensembles.blending.scores import Coverage, HitRate
from outfold.ensembles.inspection.uncertainty import Interval, mean_interval
from outfold.ensembles.model.labelling import predicted_classes
from outfold.reports.wording import amount, span
from outfold_tasks.metrics.base import Metric, Observed, metric_for
from outfold_tasks.metrics.ranking import misordered_pairs
from outfold_tasks.values import Array

if TYPE_CHECKING:
    from outfold.ensembles.inputs.baseline import Kind
    from outfold.ensembles.inputs.rows import Rows

LABELS = {
    "gini": "Gini",
    "accuracy": "accuracy",
    "cost": "cost per row",
}  # of those that are no metric
HIGHER_IS_BETTER = ("gini", "accuracy")  # of those
# With fewer independent units, or fewer events, a standard error is itself too uncertain to give.
MIN_UNITS, MIN_EVENTS = 20, 10


@dataclass(frozen=True)
class Paired:
    """One score of a model and of a baseline, on the same rows."""

    label: str
    model: float
    baseline: float
    gain: float  # positive if the model is better
    interval: tuple[float, float] | None  # of the gain, at 95%; None if there are too few rows

    @property
    def is_clear_gain(self) -> bool:
        return bool(self.interval and self.interval[0] > 0)

    @property
    def is_clear_loss(self) -> bool:
        return bool(self.interval and self.interval[1] < 0)

    @property
    def verdict(self) -> str:
        """Completes "the model is ... the baseline"."""
        if self.is_clear_gain:
            return "clearly better than"
        return "clearly worse than" if self.is_clear_loss else "not clearly different from"

    def __str__(self) -> str:
        interval = f", 95% interval {span(self.interval)}" if self.interval else ""
        return f"gain {amount(self.gain, 3)}{interval}"


@dataclass(frozen=True)
class ScoredRows:
    """Rows with known targets and positive weights, and how predictions of them are scored.

    Predictions are as the metric has them: probabilities, or amounts for one unit of exposure.
    """

    metric: Metric
    observed: Observed
    clusters: Array | None = None  # [row] the independent units, if those are not the rows
    costs: list[float] | None = None  # [class] of missing one

    @classmethod
    def of(cls, rows: "Rows") -> Self:
        return cls(rows.metric, rows.observed, rows.splitter.groups, rows.costs)

    def __len__(self) -> int:
        return len(self.observed)

    def take(self, index: Array) -> Self:
        clusters = self.clusters
        if clusters is not None:
            clusters = np.unique(clusters[index], return_inverse=True)[1]
        return replace(self, observed=self.observed.take(index), clusters=clusters)

    def with_steady_metric(self) -> Self:
        """Log loss in place of AUC, which says nothing of rows that were grouped by their predictions."""
        return replace(self, metric=self._metric("logloss")) if self.metric.steady_loss else self

    @property
    def at_risk(self) -> Array:
        """[row] its weight times its exposure."""
        return self.observed.expected(self.observed.weights)

    @property
    def has_gini(self) -> bool:
        """The Gini index needs one prediction a row, of a target that is never negative."""
        target = self.observed.target
        return not self.metric.shape and target.min() >= 0 and target.max() > 0

    @property
    def is_reliable(self) -> bool:
        """Whether there are enough units and events for a standard error."""
        target = self.observed.target
        units = len(self) if self.clusters is None else np.count_nonzero(np.bincount(self.clusters))
        events = np.count_nonzero(target)
        if self.metric.classifies:
            events = len(target) - np.bincount(target.astype(np.int64)).max()
        return bool(units >= MIN_UNITS and events >= MIN_EVENTS)

    def score_names(self, kind: "Kind" = "predictions") -> list[str]:
        """The scores that predictions of that kind have, the main one first."""
        gini = ["gini"] * int(self.has_gini)
        if not self.metric.classifies:
            return [self.metric.spec.name, *gini]
        of_labels, of_ranks = ["cost"] * bool(self.costs) + ["accuracy"], ["auc", *gini]
        every = dict.fromkeys([self.metric.spec.name, "logloss", *of_ranks, *of_labels])
        return {"predictions": list(every), "labels": of_labels, "ranks": of_ranks}[kind]

    def label(self, name: str) -> str:
        return LABELS.get(name) or self._metric(name).label

    def is_higher_better(self, name: str) -> bool:
        return name in HIGHER_IS_BETTER if name in LABELS else self._metric(name).higher_is_better

    def influences(self, predicted: Array, names: list[str]) -> dict[str, Array]:
        """By score: [row] values whose mean is the score, and whose spread gives its standard error."""
        influences: dict[str, Array] = {}
        for name in names:
            if name == "gini" and "auc" in influences:  # spares a second sort
                influences[name] = 2 * influences["auc"] - 1
            else:
                influences[name] = self._influence(name, predicted)
        return influences

    def interval(self, influence: Array) -> tuple[float, float]:
        """Of the mean of [row] values, at 95%."""
        clusters = np.arange(len(self)) if self.clusters is None else self.clusters
        return mean_interval(influence, clusters)

    def score_interval(self, name: str, influence: Array) -> Interval:
        """The same for the score of that name, within the values that it can take."""
        low, high = self.interval(influence)
        is_share = name in ("auc", "coverage", *HIGHER_IS_BETTER)
        return max(low, -1.0 if name == "gini" else 0.0), min(high, 1.0) if is_share else high

    def mean_influence(self, values: Array) -> Array:
        """[row] influences on the weighted mean of [row] values."""
        weights = self.observed.weights
        mean = np.average(values, weights=weights)
        return np.asarray(mean + (values - mean) * weights / weights.mean())

    def coverage(self, level: float, bounds: tuple[Array, Array]) -> Coverage:
        """Of prediction intervals that should hold that share of the targets."""
        (low, high), target = bounds, self.observed.target
        inside = self.mean_influence((low <= target) & (target <= high))
        width = float(np.average(high - low, weights=self.observed.weights))
        return Coverage(level, float(inside.mean()), width, self.score_interval("coverage", inside))

    def hit_rates(self, predicted: Array) -> list[HitRate] | None:
        """One for each quantile, if the metric is the pinball loss."""
        spec, target = self.metric.spec, self.observed.target
        if spec.name != "quantile":
            return None
        columns, rates = self.observed.expected(predicted).reshape(len(self), -1).T, []
        for level, column in zip(map(float, spec.numbers), columns, strict=True):
            hits, ties = (
                self.mean_influence(marks) for marks in (target <= column, target == column)
            )
            interval = self.score_interval("coverage", hits)
            rates.append(HitRate(level, float(hits.mean()), float(ties.mean()), interval))
        return rates

    def paired(self, name: str, ours: Array, theirs: Array) -> Paired:
        """From a model's and a baseline's influences on the score of that name."""
        gains = ours - theirs if self.is_higher_better(name) else theirs - ours
        model, baseline, gain = (float(values.mean()) for values in (ours, theirs, gains))
        return Paired(self.label(name), model, baseline, gain, self.interval(gains))

    def _metric(self, name: str) -> Metric:
        spec = self.metric.spec
        return self.metric if name == spec.name else metric_for(replace(spec, name=name))

    def _influence(self, name: str, predicted: Array) -> Array:
        observed = self.observed
        if name == "gini":
            amounts = observed.weights * observed.target
            others = observed.weights - amounts if self.metric.classifies else self.at_risk
            return np.asarray(1 - 2 * misordered_pairs(predicted, amounts, others))
        if name in ("accuracy", "cost"):
            target = observed.target.astype(np.int64)
            right = predicted_classes(predicted, self.costs) == target
            values = right if name == "accuracy" else np.take(self.costs or [], target) * ~right
            return self.mean_influence(values)
        influence = (metric := self._metric(name)).influence(predicted, observed)
        return 1 - influence if metric.higher_is_better else influence
