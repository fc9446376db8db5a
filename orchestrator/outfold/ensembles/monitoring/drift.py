"""Which of a model's columns, and whether its predictions, have moved since training."""

from dataclasses import dataclass

import numpy as np

from outfold.columns.kinds import Column
from outfold.columns.oddities import Oddities, Tally
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inspection.cells import Cells
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.model.training_summary import (
    MISSING,
    NEW,
    Histogram,
    TrainingSummary,
    outputs,
    variables,
)
from outfold.ensembles.monitoring.shift import Counts, Shift
from outfold.reports.wording import amount
from outfold.tables.table import loosely
from outfold_tasks.errors import some
from outfold_tasks.values import Array

PREDICTION = "prediction"
# The chance of any alarm on an undrifted file, shared among all its tests. The tests are
# approximate on few rows, so this is well under the 5% that is promised.
FALSE_ALARMS = 0.02


@dataclass(frozen=True)
class Drift:
    psi: float
    blank: float  # the share of rows
    drifted: bool
    trained_blank: float
    importance: float | None  # None for the prediction
    change: str  # the largest one, in words
    # Shares of each bin, and of new and of missing values.
    trained_shares: list[float]
    shares: list[float]


class DriftCounter:
    """Counts a file's rows, piece by piece, in the bins of one model's training summary."""

    def __init__(self, model: SavedModel, summary: TrainingSummary) -> None:
        self._model, self._summary = model, summary
        self._columns = {name: _counts(own) for name, own in summary.columns.items()}
        self._outside = {name: _counts(own) for name, own in summary.outside.items()}
        self._prediction = _counts(summary.prediction)

    def add(self, batch: Batch, blend: Array) -> None:
        """`blend` is the ensemble's prediction before its post-processors."""
        for column, values in (
            variables(self._model.columns, batch.features) if batch.features else ()
        ):
            _add(self._columns[column.name], values)
        for name, counts in self._outside.items():
            _add(counts, outputs(batch.predictions[name]))
        _add(self._prediction, outputs(blend))

    def conclude(
        self, oddities: Oddities, sizes: dict[str, float], level: float
    ) -> dict[str, Drift]:
        """The columns that matter most first, and the prediction last.

        `sizes` are those of the rows' clusters. With no drift, `level` is the chance of any alarm.
        """
        level /= len(oddities.tallies) + len(self._outside) + 1
        drift = {
            tally.column.name: self._of_column(tally, sizes, level)
            for tally in oddities.tallies.values()
        }
        for name, counts in self._outside.items():
            shifts = [each.shift(sizes) for each in counts]
            is_wider = any(shift.is_wider for shift in shifts)
            drift[name] = self._of_predictions(shifts, level, is_wider, name)
        shifts = [each.shift(sizes) for each in self._prediction]
        has_cause = any(each.drifted for each in drift.values())
        key = f"the {PREDICTION}" if PREDICTION in drift else PREDICTION
        ordered = sorted(drift.items(), key=lambda item: -(item[1].importance or 0))
        return {**dict(ordered), key: self._of_predictions(shifts, level, has_cause)}

    def _of_column(self, tally: Tally, sizes: dict[str, float], level: float) -> Drift:
        column = tally.column
        shifts = [counts.shift(sizes) for counts in self._columns[column.name]]
        is_time = column.kind == "date" or loosely(column.name) == loosely(self._summary.time or "")
        moves_on = is_time and tally.later > 0
        if column.kind == "category":
            shifts = [shifts[0].with_unseen(tally.unseen)]
        elif moves_on:
            shifts = [shifts[0].in_one_bin(tally.later / tally.rows)]
        clear = [shift for shift in shifts if shift.is_clear(level / len(shifts))]
        main = max(clear or shifts, key=lambda shift: shift.psi)
        if moves_on and not clear:
            change = f"{tally.later / tally.rows:.0%} later than training, as is to be expected"
        else:
            change = _change(column, main, is_vocabulary=main is not shifts[0])
        return Drift(
            psi=main.psi,
            blank=tally.blank / tally.rows,
            drifted=bool(clear),
            trained_blank=column.blank or 0.0,
            importance=self._summary.importance.get(column.name, 0.0),
            change=change,
            trained_shares=main.before.round(5).tolist(),
            shares=main.after.round(5).tolist(),
        )

    def _of_predictions(
        self, shifts: list[Shift], level: float, trust_shape: bool, name: str | None = None
    ) -> Drift:
        """Training's were out-of-fold, and so had another shape. That counts only with `trust_shape`."""
        level /= 2 * len(shifts)
        clear = [
            s for s in shifts if s.mean_has_moved(level) or (trust_shape and s.is_clear(level))
        ]
        main = max(clear or shifts, key=lambda shift: shift.psi)
        assert main.histogram.moments
        subject, place = "mean", [shift is main for shift in shifts].index(True)
        if labels := self._model.labels:
            subject = f"mean probability of {labels[place if len(shifts) > 1 else 1]}"
        elif levels := self._model.metric.levels:
            subject = f"mean of q{levels[place]}"
        before, after = main.histogram.moments.mean, float(main.means[0])
        return Drift(
            psi=main.psi,
            blank=0.0,
            drifted=bool(clear),
            trained_blank=0.0,
            importance=self._summary.importance[name] if name else None,
            change=f"{subject}: {amount(after, 3)}, was {amount(before, 3)}",
            trained_shares=main.before.round(5).tolist(),
            shares=main.after.round(5).tolist(),
        )


def _counts(histograms: list[Histogram]) -> list[Counts]:
    return [Counts(histogram) for histogram in histograms]


def _add(counts: list[Counts], values: list[Array]) -> None:
    for own, each in zip(counts, values, strict=True):
        own.add(each)


def _change(column: Column, shift: Shift, is_vocabulary: bool) -> str:
    """Such as "under 29.5: 76%, was 50%"."""
    terms, edges = shift.terms, shift.histogram.edges
    rest = terms[:NEW].sum() if len(terms) > 3 else 0
    if not terms.any():
        return ""
    if terms[MISSING] >= max(terms[NEW], rest):
        subject, places = "blank or a word" if column.words else "blank", [MISSING]
    elif terms[NEW] >= rest:
        outside = "of another length" if column.kind == "text" else f"outside {column.range_text}"
        subject, places = "unseen categories" if column.levels else outside, [NEW]
    elif is_vocabulary:
        return "the words in use"
    elif column.kind == "category":
        place = int(np.abs(shift.after - shift.before)[:NEW].argmax())
        bins = np.searchsorted(edges, np.arange(len(column.levels)))
        subject, places = some(np.array(column.levels)[bins == place], 2), [place]
    else:
        before, after = (
            s[:NEW].cumsum() / (s[:NEW].sum() or 1) for s in (shift.before, shift.after)
        )
        last = int(np.abs(after - before)[:-1].argmax())
        words = " words" if column.kind == "text" else ""
        subject = f"under {Cells(column, terms).label(edges[last])}{words}"
        places = list(range(last + 1))
    now, then = (_percent(shares[places].sum()) for shares in (shift.after, shift.before))
    return f"{subject}: {now}, was {then}"


def _percent(share: float) -> str:
    return f"{share:.{1 if 0 < share < 0.095 else 0}%}"
