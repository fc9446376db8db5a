"""What a classifier's labels catch, miss and cost, and what other thresholds would."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.ensembles.inspection.scoring import Paired, ScoredRows
from outfold.ensembles.model.labelling import by_class, predicted_classes, threshold_for
from outfold.reports.wording import amount, span
from outfold_tasks.values import Array

THRESHOLDS = (
    *(0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075),
    *(0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
)


@dataclass(frozen=True)
class ClassScore:
    """Shares are of the rows' weights."""

    label: str
    rows: int
    predicted: float  # the share of all rows that get this label
    precision: float | None  # None if no row gets it
    recall: float | None  # None if no row has it


@dataclass(frozen=True)
class Threshold:
    """If the class in focus were predicted wherever its probability is above `threshold`."""

    threshold: float
    predicted: float
    precision: float | None
    recall: float | None
    cost: float  # per row


@dataclass(frozen=True)
class Decisions:
    costs: list[float] | None  # [class] of missing one; without them, each costs 1
    accuracy: float
    commonest: int  # that class
    commonest_accuracy: float  # of always predicting it
    cost: float  # per row
    cost_interval: tuple[float, float]
    cheapest: int  # the class that costs least if every row gets it
    cheapest_cost: float
    over_likeliest: Paired | None  # the cost, beside that of predicting the likeliest class
    classes: list[ClassScore]
    focus: int  # the class that costs most to miss, and of those the rarest
    threshold: float | None  # on its probability, if there are two classes
    by_threshold: list[Threshold]

    def caught(self) -> str:
        """Such as "finds 52% of the 517 rows of bad, and is right 64% of the time that it says so"."""
        focus = self.classes[self.focus]
        rows = f"the {focus.rows:,} rows of {focus.label}"
        if not focus.recall or not focus.precision:
            return f"finds none of {rows}"
        return (
            f"finds {focus.recall:.1%} of {rows}, and is right {focus.precision:.1%} of the time "
            "that it says so"
        )

    def sentence(self) -> str:
        """What the labels cost. It needs `costs`."""
        assert self.over_likeliest
        focus, cheapest = self.classes[self.focus], self.classes[self.cheapest]
        rule = "Each label is the class of least expected cost."
        if self.threshold is not None:
            rule = (
                f"The label is {focus.label} where its probability is above {self.threshold:.3g}."
            )
        return (
            f"{rule} That costs {amount(self.cost, 4)} per row (95% interval "
            f"{span(self.cost_interval)}), against {amount(self.over_likeliest.baseline, 4)} for the "
            f"likeliest class and {amount(self.cheapest_cost, 4)} for always saying {cheapest.label}."
        )


def judge_labels(rows: ScoredRows, predicted: Array, labels: list[str]) -> Decisions:
    """Of the labels that the probabilities `predicted` and the costs of `rows` give."""
    count, costs = len(labels), rows.costs or [1.0] * len(labels)
    target = rows.observed.target.astype(np.int64)
    weights = rows.observed.weights / rows.observed.weights.sum()
    pairs = target * count + predicted_classes(predicted, rows.costs)
    confusion = np.bincount(pairs, weights, count**2).reshape(count, count)
    actual, said, right = confusion.sum(1), confusion.sum(0), confusion.diagonal()
    focus = int(np.lexsort((-np.arange(count), actual, -np.array(costs), actual == 0))[0])
    threshold = None
    if count == 2:
        threshold = threshold_for(costs if focus else costs[::-1])

    cost = replace(rows, costs=costs).influences(predicted, ["cost"])["cost"]
    over_likeliest = None
    if rows.costs:
        certain = np.eye(count)[predicted_classes(predicted, None)]
        over_likeliest = rows.paired("cost", cost, rows.influences(certain, ["cost"])["cost"])
    at_stake, sizes = actual * costs, np.bincount(target, minlength=count).tolist()
    return Decisions(
        costs=rows.costs,
        accuracy=float(right.sum()),
        commonest=int(actual.argmax()),
        commonest_accuracy=float(actual.max()),
        cost=float(cost.mean()),
        cost_interval=rows.interval(cost),
        cheapest=int(at_stake.argmax()),
        cheapest_cost=float(at_stake.sum() - at_stake.max()),
        over_likeliest=over_likeliest,
        classes=[
            ClassScore(label, size, float(share), _share(hits, share), _share(hits, total))
            for label, size, share, hits, total in zip(
                labels, sizes, said, right, actual, strict=True
            )
        ],
        focus=focus,
        threshold=threshold,
        by_threshold=_by_threshold(by_class(predicted), target, weights, costs, focus, threshold),
    )


def _by_threshold(
    chances: Array,
    target: Array,
    weights: Array,
    costs: list[float],
    focus: int,
    in_use: float | None,
) -> list[Threshold]:
    """Below a threshold, a row gets the best of the other classes. Those that part no rows are left out."""
    thresholds = sorted({*THRESHOLDS, in_use or 0.5})
    passed = np.searchsorted(thresholds, chances[:, focus])

    def above(values: Array) -> Array:
        """[threshold] the total of [row] values over the rows that pass it."""
        return np.bincount(passed, values, len(thresholds) + 1)[::-1].cumsum()[-2::-1]

    others = [-1.0 if code == focus else cost for code, cost in enumerate(costs)]
    at_stake, is_focus = np.take(costs, target) * weights, target == focus
    cost_below = at_stake * (predicted_classes(chances, others) != target)
    totals = cost_below.sum() + above(at_stake * ~is_focus - cost_below)
    said, hits, actual = above(weights), above(weights * is_focus), weights @ is_focus
    return [
        Threshold(level, float(share), _share(hit, share), _share(hit, actual), float(cost))
        for level, share, hit, cost in zip(thresholds, said, hits, totals, strict=True)
        if level in (in_use, 0.5) or 0 < share < 0.99
    ]


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
