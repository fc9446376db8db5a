"""A model against the incumbent: paired scores, actual over expected, double lift and Lorenz curves."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from outfold.ensembles.inspection.scoring import Paired, ScoredRows
from outfold.ensembles.inspection.segments import Segment, segment, segments
from outfold.reports.wording import TextTable, amount, signed, signed_percent, span
from outfold_tasks.values import Array

if TYPE_CHECKING:
    from outfold.ensembles.inputs.baseline import Baseline

BANDS, ROWS_A_BAND = 10, 30
CURVE_POINTS = 51
SAMPLE = 100_000  # rows, enough to place the bands and draw the curves
RESCALED = "rescaled"  # the main score, once the baseline adds up to the actual total


@dataclass(frozen=True)
class Lorenz:
    """The share of the target in each share of the exposure, from the lowest predictions up."""

    model: list[float]  # at equal steps from 0 to 1
    baseline: list[float]


@dataclass(frozen=True)
class Incumbent:
    """How a model compares with one baseline, on the same rows."""

    name: str
    scores: dict[str, Paired]  # the main one first
    overall: Segment  # with each one's actual over expected
    # Bands of equal exposure, from where the model is furthest below the baseline to furthest above.
    double_lift: list[Segment] = field(default_factory=list)
    lorenz: Lorenz | None = None

    @property
    def main(self) -> Paired:
        return next(iter(self.scores.values()))

    def sentence(self) -> str:
        main = self.main
        text = (
            f"It is {main.verdict} {self.name}: {main.label} {amount(main.model, 5)} against "
            f"{amount(main.baseline, 5)} ({main})."
        )
        if rest := self.scores.get(RESCALED):
            text += f" It is {rest.verdict} {self.name} scaled to the actual total ({rest})."
        return text

    def for_terminal(self, model: str = "model") -> TextTable:
        table = TextTable(["", model, self.name, "gain", "95% interval"], [])
        for score in self.scores.values():
            both = amount(score.model, 5), amount(score.baseline, 5)
            table.rows.append([score.label, *both, signed(score.gain), span(score.interval)])
        ours = self.overall.actual_over_expected
        theirs = self.overall.baselines[self.name].actual_over_expected
        if ours is not None and theirs is not None:
            table.rows.append(["actual / expected", f"{ours:.3f}", f"{theirs:.3f}"])
        return table


def compare_with(rows: ScoredRows, predicted: Array, baseline: "Baseline") -> Incumbent:
    """Every score that both have, each with the gain's 95% interval, and what the report draws."""
    names, metric = rows.score_names(baseline.kind), rows.metric
    steady = rows.with_steady_metric()
    ours, theirs = (rows.influences(values, names) for values in (predicted, baseline.values))
    scores = {name: rows.paired(name, ours[name], theirs[name]) for name in names}
    is_whole = baseline.kind == "predictions"
    overall = segment("all", steady, predicted, [baseline])
    low, high = overall.baselines[baseline.name].interval or (1, 1)
    if is_whole and metric.has_intercept and not low <= 1 <= high:
        scores[RESCALED] = _rescaled(steady, predicted, baseline)
    double_lift, lorenz = [], None
    if is_whole and not metric.shape:
        bands = _bands(rows, predicted, baseline)
        double_lift = segments(replace(steady, costs=None), predicted, bands, [baseline])
    if "gini" in scores:
        lorenz = Lorenz(_lorenz(rows, predicted), _lorenz(rows, baseline.values))
    return Incumbent(baseline.name, scores, overall, double_lift, lorenz)


def _rescaled(rows: ScoredRows, predicted: Array, baseline: "Baseline") -> Paired:
    """The gain that is left once the baseline's level is right: a tariff's loading is no error of its."""
    name, rescaled = rows.metric.spec.name, rows.metric.rescaled(baseline.values, rows.observed)
    score = rows.paired(name, *(rows.influences(v, [name])[name] for v in (predicted, rescaled)))
    return replace(score, label=f"{score.label}, with {baseline.name} scaled to the actual total")


def _bands(rows: ScoredRows, predicted: Array, baseline: "Baseline") -> list[tuple[str, Array]]:
    """By the model's prediction over the baseline's, or by their difference if one may be 0 or less."""
    by_ratio = min(predicted.min(), baseline.values.min()) > 0
    gaps = predicted / baseline.values - 1 if by_ratio else predicted - baseline.values
    count, sample = min(BANDS, len(rows) // ROWS_A_BAND), _sample(rows)
    shares = np.arange(1, max(count, 2)) / max(count, 2)
    edges = np.quantile(gaps[sample], shares, weights=rows.at_risk[sample], method="inverted_cdf")
    # A model that only rescales the baseline must not be split by its rounding errors.
    bands = np.searchsorted(edges + 1e-9 * (1 if by_ratio else np.abs(predicted).max()), gaps)
    write = signed_percent if by_ratio else signed
    indices = (np.flatnonzero(bands == band) for band in range(len(edges) + 1))
    return [
        (f"{write(gaps[index].min())} to {write(gaps[index].max())}", index)
        for index in indices
        if len(index)
    ]


def _lorenz(rows: ScoredRows, predicted: Array) -> list[float]:
    """Rows of equal predictions make one straight piece."""
    levels = np.unique(np.quantile(predicted[_sample(rows)], np.linspace(0, 1, 4 * CURVE_POINTS)))
    ranks = np.searchsorted(levels, predicted)
    masses = rows.at_risk, rows.observed.weights * rows.observed.target
    across, up = (np.append(0, np.bincount(ranks, mass).cumsum()) / mass.sum() for mass in masses)
    return list(np.interp(np.linspace(0, 1, CURVE_POINTS), across, up).round(5).tolist())


def _sample(rows: ScoredRows) -> slice:
    return slice(None, None, 1 + len(rows) // SAMPLE)
