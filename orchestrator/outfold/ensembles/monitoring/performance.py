"""Each model's scores on labelled rows: beside its claim, the other models and the baselines."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from outfold.ensembles.blending.scores import Coverage
from outfold.ensembles.inputs.baseline import Baseline
from outfold.ensembles.inspection.decisions import Decisions, judge_labels
from outfold.ensembles.inspection.incumbent import Incumbent, compare_with
from outfold.ensembles.inspection.scoring import Paired, ScoredRows
from outfold.ensembles.inspection.segments import Segment, by_prediction, segment, segments
from outfold.ensembles.inspection.uncertainty import Interval
from outfold.ensembles.model.labelling import predicted_classes
from outfold.ensembles.model.postprocessing.intervals import PredictionIntervals
from outfold.ensembles.monitoring.contenders import Classes, Contender
from outfold.ensembles.monitoring.reading import Labelled
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.values import Array

OF_LABELS = ("cost", "accuracy")
Standing = Literal["better", "worse", "as claimed"]


@dataclass(frozen=True)
class Score:
    label: str
    score: float
    interval: Interval | None  # at 95%; None for one row
    claimed: float | None  # on held-out rows; None if the model made no such claim
    against_claim: Standing | None


@dataclass(frozen=True)
class Performance(Score):
    """By the shared metric, and in every other way."""

    behind: float  # the best model; never negative
    behind_interval: Interval | None
    other_scores: dict[str, Score]
    overall: Segment  # with actual over expected
    calibration: list[Segment]  # from the lowest predictions up
    by: dict[str, list[Segment]]
    baselines: dict[str, Incumbent]
    champion: Incumbent | None = None  # for each model but the first, against that one
    coverage: Coverage | None = None
    decisions: Decisions | None = None


@dataclass(frozen=True)
class Judge:
    rows: ScoredRows  # with the costs by which all models' labels are priced
    labelled: Labelled
    contenders: list[Contender]
    classes: Classes

    @cached_property
    def best(self) -> str:
        """Of equals, the first."""
        sign = -1 if self.rows.metric.higher_is_better else 1
        return min(self._main, key=lambda name: sign * self._main[name].mean())

    def performance(self, contender: Contender) -> Performance:
        name, labelled, first = contender.name, self.labelled, self.contenders[0]
        rows = replace(self.rows, costs=self.classes.costs(contender))
        predicted, bounds = labelled.predictions[name].values, labelled.predictions[name].bounds
        main, *others = self._scores(contender).items()
        behind = self.rows.paired(self._metric_name, self._main[self.best], self._main[name])
        champion = Baseline(first.name, labelled.predictions[first.name].values)
        levels = [
            processor.level
            for processor in contender.predictor.post_processors
            if isinstance(processor, PredictionIntervals)
        ]
        labels = list(map(str, self.classes.labels))
        return Performance(
            **vars(main[1]),
            behind=behind.gain,
            behind_interval=behind.interval if len(rows) > 1 else None,
            other_scores=dict(others),
            overall=segment("all", rows, predicted),
            calibration=by_prediction(rows, predicted),
            by={
                column: segments(rows, predicted, parts, labelled.baselines)
                for column, parts in self._parts.items()
            },
            baselines={b.name: compare_with(rows, predicted, b) for b in labelled.baselines},
            champion=None if contender is first else self._against(contender, champion),
            coverage=rows.coverage(levels[0], bounds) if bounds else None,
            decisions=judge_labels(rows, predicted, labels) if labels else None,
        )

    @property
    def _metric_name(self) -> str:
        return self.rows.metric.spec.name

    @cached_property
    def _main(self) -> dict[str, Array]:
        """By model: the influences on its score by the shared metric."""
        return {
            name: self.rows.influences(prediction.values, [self._metric_name])[self._metric_name]
            for name, prediction in self.labelled.predictions.items()
        }

    @cached_property
    def _parts(self) -> dict[str, list[tuple[str, Array]]]:
        return {grouping.name: grouping.parts() for grouping in self.labelled.by}

    def _label_influence(self, contender: Contender, name: str) -> Array:
        """Of the labels that this model gives, by its own costs, priced at the shared ones."""
        predicted = self.labelled.predictions[contender.name].values
        chosen = predicted_classes(predicted, self.classes.costs(contender))
        certain = np.eye(len(self.classes.labels))[chosen] if predicted.ndim > 1 else chosen
        return self.rows.influences(certain, [name])[name]

    def _scores(self, contender: Contender) -> dict[str, Score]:
        """By the shared metric, then by the model's own, and by all others that apply."""
        rows, predicted = self.rows, self.labelled.predictions[contender.name].values
        names = rows.score_names()[1:]
        if rows.metric.classifies:  # Gini would repeat the AUC, which needs two classes
            left_out = ["gini"] if np.ptp(rows.observed.target) else ["gini", "auc"]
            names = [name for name in names if name not in left_out]
        influences = rows.influences(predicted, [name for name in names if name not in OF_LABELS])
        influences |= {n: self._label_influence(contender, n) for n in names if n in OF_LABELS}
        main = self._main[contender.name]
        scores = {str(rows.metric.spec): self._score(contender, rows, self._metric_name, main)}
        own = metric_for(contender.model.metric)
        is_other = not own.classifies and str(own.spec) not in scores
        if is_other and not own.outside_domain(rows.observed.target).any():
            own_rows, name = replace(rows, metric=own), own.spec.name
            influence = own_rows.influences(predicted, [name])[name]
            scores[str(own.spec)] = self._score(contender, own_rows, name, influence)
        return scores | {n: self._score(contender, rows, n, each) for n, each in influences.items()}

    def _score(self, contender: Contender, rows: ScoredRows, name: str, influence: Array) -> Score:
        score = float(influence.mean())
        interval = rows.score_interval(name, influence) if len(rows) > 1 else None
        unclaimed = Score(rows.label(name), score, interval, None, None)
        if not (claim := contender.audit and contender.audit.claimed):
            return unclaimed
        key = str(rows.metric.spec) if name == rows.metric.spec.name else name
        claimed = claim.score if key == claim.metric else claim.other_scores.get(key)
        if claimed is None or (name == "cost" and self.classes.costs(contender) != rows.costs):
            return unclaimed
        if not interval:
            return replace(unclaimed, claimed=claimed)
        # Each has an error of its own: the reach of its interval towards the other.
        is_higher = score > claimed
        reach = abs(interval[not is_higher] - score)
        claims_reach = reach * math.sqrt(len(rows) / claim.rows)
        if key == claim.metric and claim.interval:
            claims_reach = abs(claim.interval[is_higher] - claimed)
        standing: Standing = "as claimed"
        if abs(score - claimed) > math.hypot(reach, claims_reach):
            standing = "better" if is_higher == rows.is_higher_better(name) else "worse"
        return replace(unclaimed, claimed=claimed, against_claim=standing)

    def _against(self, contender: Contender, champion: Baseline) -> Incumbent:
        predicted = self.labelled.predictions[contender.name].values
        incumbent = compare_with(self.rows, predicted, champion)

        def of_labels(name: str) -> Paired:
            both = (self._label_influence(each, name) for each in (contender, self.contenders[0]))
            return self.rows.paired(name, *both)

        scores = {name: of_labels(name) for name in incumbent.scores if name in OF_LABELS}
        return replace(incumbent, scores=incumbent.scores | scores)
