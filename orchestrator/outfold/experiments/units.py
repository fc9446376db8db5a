"""From rows to the units that are compared: visitors, each in the date of their first row."""

from dataclasses import dataclass

import numpy as np

from outfold.experiments.dates import Periods
from outfold.experiments.differences import arms_differ
from outfold.experiments.job import PerVisitor
from outfold.experiments.moments import Moments
from outfold.experiments.visitors import Visitors
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

MAX_CELLS = 20_000_000  # dates times arms
ROWS_ALPHA = 0.01
COMBINED = {"sum": "the sum", "mean": "the mean", "max": "the largest"}


@dataclass(frozen=True)
class Units:
    visitors: Visitors | None  # None if each row is one
    first_rows: Array | None  # of all of those, counted or not
    rows: Array | slice  # [counted visitor] the first
    cells: Array  # [counted visitor] places in the flattened `counts`
    counts: Array  # [date, arm]

    @classmethod
    def of(
        cls,
        arms: Array,
        arm_count: int,
        periods: Periods | None,
        visitors: Visitors | None,
        notes: list[str],
    ) -> "Units":
        dates = periods.codes if periods else np.zeros(len(arms), np.int32)
        date_count = len(periods.labels) if periods else 1
        if periods:
            if date_count * arm_count > MAX_CELLS:
                raise InputError(
                    f"{periods.column!r} has too many dates. Give another --date, or none."
                )
            notes.append(periods.note)
        rows: Array | slice = slice(None)
        first_rows = None
        if visitors:
            first_rows = visitors.first_rows(dates)
            rows = first_rows[~visitors.crossed]
            notes.append(
                f"Rows with the same {visitors.column!r} are one visitor: {len(rows):,} in all. "
                "--group names another id, or none."
            )
            if visitors.crossed.any():
                notes.append(
                    f"Warning: Left out {visitors.rows[visitors.crossed].sum():,} rows of visitors who "
                    f"were in several arms: {visitors.crossed.sum():,} of the values of {visitors.column!r}."
                )
        cells = dates[rows].astype(np.intp) * arm_count + arms[rows]
        counts = np.bincount(cells, minlength=date_count * arm_count).astype(float)
        return cls(visitors, first_rows, rows, cells, counts.reshape(date_count, arm_count))

    def values(
        self, name: str, by_row: Array, sign: int, how: PerVisitor | None, notes: list[str]
    ) -> Array:
        """[counted visitor] one value from each visitor's rows."""
        if not self.visitors or self.first_rows is None:
            return by_row
        if not how and self.visitors.copies(by_row, self.first_rows):
            notes.append(f"{name} is the same in all of a visitor's rows, so it counts once.")
            return by_row[self.rows]
        how = how or self._usual_way(self.visitors, name, by_row, sign, notes)
        notes.append(f"A visitor's {name} is {COMBINED[how]} of their rows (--per-visitor {how}).")
        return self.visitors.combine(by_row, self.first_rows, how)[~self.visitors.crossed]

    def _usual_way(
        self, visitors: Visitors, name: str, by_row: Array, sign: int, notes: list[str]
    ) -> PerVisitor:
        """Amounts add up. A rate stays a rate, and so does a cost that every row has, such as a wait."""
        nonzero = np.count_nonzero(by_row)
        is_rate = nonzero == np.count_nonzero(by_row == 1)
        if sign < 0:
            return "mean" if is_rate or nonzero == len(by_row) else "sum"
        if not is_rate:
            return "sum"
        rows = visitors.rows[~visitors.crossed].astype(float)
        if arms_differ(Moments.of_values(self.cells, rows, self.counts), ROWS_ALPHA):
            notes.append(
                f"Warning: The arms differ in how many rows a visitor has, so a rate would mislead. "
                f"Each visitor's {name} is added up instead."
            )
            return "sum"
        return "mean"
