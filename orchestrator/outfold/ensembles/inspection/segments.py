"""Scores, and actual over expected, in groups of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from outfold.ensembles.blending.scores import HitRate
from outfold.ensembles.inspection.scoring import Paired, ScoredRows
from outfold.ensembles.model.labelling import predicted_classes
from outfold.reports.wording import TextTable, amount, span
from outfold_tasks.values import Array

if TYPE_CHECKING:
    from outfold.ensembles.inputs.baseline import Baseline

PARTS, ROWS_A_PART = 10, 30
MAX_PRINTED = 20


@dataclass(frozen=True)
class BaselineSegment:
    """A baseline on the rows of a segment."""

    score: Paired | None  # the main one that both have; None for the AUC of one class
    predicted: float | None = None  # None if it gives only labels or ranks
    actual_over_expected: float | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Segment:
    label: str
    rows: int
    # Means, per unit of exposure. For several classes: the predicted one's probability, and its being right.
    # Of several quantiles, the central one is `predicted`.
    predicted: float
    actual: float
    score: float | None  # None for the AUC of one class
    actual_over_expected: float | None = None  # None where gains and losses may cancel
    interval: tuple[float, float] | None = None  # of that, at 95%, given enough events
    cost: float | None = None  # per row, if classes have costs
    baselines: dict[str, BaselineSegment] = field(default_factory=dict)
    hit_rates: list[HitRate] | None = None


def segments(
    rows: ScoredRows,
    predicted: Array,
    parts: Iterable[tuple[str, Array]],
    baselines: Sequence["Baseline"] = (),
) -> list[Segment]:
    """One for each of `parts`, which are a label and an index of rows."""
    return [
        segment(label, rows.take(index), predicted[index], [b.take(index) for b in baselines])
        for label, index in parts
    ]


def by_prediction(rows: ScoredRows, predicted: Array) -> list[Segment]:
    """Equal groups of rows, from the lowest predictions up."""
    sizes = rows.metric.central_values(predicted)
    ordered = np.argsort(sizes.max(1) if sizes.ndim > 1 else sizes)
    parts = np.array_split(ordered, max(1, min(PARTS, len(rows) // ROWS_A_PART)))
    numbered = [(str(number), part) for number, part in enumerate(parts, 1)]
    return segments(rows.with_steady_metric(), predicted, numbered)


def segment_table(column: str, found: list[Segment], label: str) -> TextTable:
    """For the terminal: the largest few, in their order. `label` is the metric's."""
    largest = sorted(found, key=lambda segment: -segment.rows)[:MAX_PRINTED]
    baselines = [
        name if not b.score or b.score.label == label else f"{b.score.label} of {name}"
        for name, b in largest[0].baselines.items()
    ]
    quantiles = [f"hit rate of q{hit.level}" for hit in largest[0].hit_rates or ()]
    checks = quantiles or ["actual / expected", "95% interval"]
    table = TextTable([column, "rows", label, *baselines, *checks], [])
    for each in filter(largest.__contains__, found):
        scores = [each.score]
        scores += [b.score.baseline if b.score else None for b in each.baselines.values()]
        cells = ["" if score is None else amount(score, 4) for score in scores]
        ratio = "" if each.actual_over_expected is None else f"{each.actual_over_expected:.3f}"
        cells += [f"{hit.rate:.1%}" for hit in each.hit_rates or ()] or [ratio, span(each.interval)]
        table.rows.append([each.label, f"{each.rows:,}", *cells])
    if len(found) > len(largest):
        table.rows.append([f"and {len(found) - len(largest):,} smaller, in the report"])
    return table


def segment_cells(by: dict[str, list[Segment]], metric: str) -> list[list[object]]:
    """A header, and a row for each value of each column, as segments.csv has them."""
    rows: list[dict[str, object]] = []
    for column, found in by.items():
        for each in found:
            low, high = each.interval or (None, None)
            row: dict[str, object] = {"column": column, "value": each.label, "rows": each.rows}
            row |= {metric: each.score, "predicted": each.predicted, "actual": each.actual}
            row |= {"actual_over_expected": each.actual_over_expected, "low": low, "high": high}
            row |= {} if each.cost is None else {"cost": each.cost}
            row |= {f"hit_rate_q{hit.level}": hit.rate for hit in each.hit_rates or ()}
            for name, baseline in each.baselines.items():
                row[f"{name} score"] = baseline.score.baseline if baseline.score else None
                row[f"{name} actual_over_expected"] = baseline.actual_over_expected
            rows.append(row)
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def segment(
    label: str, rows: ScoredRows, predicted: Array, baselines: Sequence["Baseline"] = ()
) -> Segment:
    """Of all those rows."""
    name, reliable = rows.metric.spec.name, rows.is_reliable
    ours = rows.influences(predicted, [name, "cost"] if rows.costs else [name])
    has_one_class = rows.metric.classifies and not np.ptp(rows.observed.target)

    def beside(baseline: "Baseline") -> BaselineSegment:
        main, score = rows.score_names(baseline.kind)[0], None
        if not (has_one_class and main == "auc"):
            own = ours if main in ours else rows.influences(predicted, [main])
            score = rows.paired(main, own[main], rows.influences(baseline.values, [main])[main])
            score = score if reliable else replace(score, interval=None)
        if baseline.kind != "predictions" or rows.metric.shape:
            return BaselineSegment(score)
        expected, _, ratio, interval = _totals(rows, baseline.values, reliable)
        return BaselineSegment(score, expected, ratio, interval)

    expected, actual, ratio, interval = _totals(rows, predicted, reliable)
    return Segment(
        label,
        len(rows),
        expected,
        actual,
        score=None if has_one_class and name == "auc" else float(ours[name].mean()),
        actual_over_expected=ratio,
        interval=interval,
        cost=float(ours["cost"].mean()) if rows.costs else None,
        baselines={baseline.name: beside(baseline) for baseline in baselines},
        hit_rates=rows.hit_rates(predicted),
    )


def _totals(
    rows: ScoredRows, predicted: Array, reliable: bool
) -> tuple[float, float, float | None, tuple[float, float] | None]:
    """The mean prediction, the mean target, the second over the first, and its interval."""
    outcomes, at_risk = rows.observed.target, rows.at_risk
    predicted = rows.metric.central_values(predicted)
    if predicted.ndim > 1:
        chosen = predicted_classes(predicted, rows.costs)
        predicted, outcomes = predicted[np.arange(len(rows)), chosen], chosen == outcomes
    expected, actual = at_risk * predicted, rows.observed.weights * outcomes
    means = float(expected.sum() / at_risk.sum()), float(actual.sum() / at_risk.sum())
    if rows.metric.spec.levels or means[0] <= 0 or actual.sum() < 0.5 * np.abs(actual).sum():
        return *means, None, None
    ratio = means[1] / means[0]
    if not (reliable and ratio):
        return *means, ratio, None
    low, high = rows.interval(ratio + (actual - ratio * expected) / expected.mean())
    return *means, ratio, (max(low, 0.0), high)
