"""How a table's cells differ from training's: what is counted, and what is refused."""

from dataclasses import dataclass, field

import numpy as np

from outfold.columns.kinds import Column
from outfold.notes import WARNING
from outfold.tables.numbers import SLIP_SHARE
from outfold_tasks.errors import InputError, some
from outfold_tasks.values import Array

# Fewer blank or unreadable cells than this are missing values, so that a few rows get an answer.
MIN_REFUSED = 10
# A column is named if this share of rows is far outside training's range, or one row is extreme.
MIN_FAR_SHARE = 0.02
FAR_WIDTHS, EXTREME_WIDTHS = 1, 20  # of that range
FAR_RATIO = 10  # below the least value, if that is positive
MIN_DAYS_EARLIER = 3650  # for a date to be far


@dataclass
class Tally:
    """Counts of one column's cells."""

    column: Column
    rows: int = 0
    blank: int = 0
    marked: int = 0  # blank by a word such as n/a
    unseen: int = 0
    unread: int = 0
    other_unit: int = 0  # among the unread
    outside: int = 0  # of training's range
    later: int = 0  # after training's last, which matters of times
    far: int = 0
    extreme: int = 0
    example: str = ""  # of the unread, with its place
    unit_example: str = ""

    def count_outside(self, values: Array) -> None:
        low, high = self.column.low, self.column.high
        if low is None or high is None:
            return
        if np.fmin.reduce(values) >= low and np.fmax.reduce(values) <= high:
            return
        outside = values[(values < low) | (values > high)]
        self.outside += len(outside)
        self.later += int(np.count_nonzero(outside > high))
        self.far += int(np.count_nonzero(is_far(outside, self.column)))
        self.extreme += int(np.count_nonzero(_is_beyond(outside, self.column, EXTREME_WIDTHS)))

    @property
    def has_unusual_blanks(self) -> bool:
        return are_unusual_blanks(self.blank, self.rows, self.column)

    @property
    def is_wholly_blank(self) -> bool:
        """Where training had filled the column, so that chance cannot explain it."""
        usual = self.column.blank
        if usual is None or self.blank < MIN_REFUSED or self.blank + self.unread < self.rows:
            return False
        return usual <= 0.5 and usual**self.rows < 1e-6


@dataclass
class Oddities:
    """By column. They add up over the pieces of a long file, and are judged at its end."""

    source: str = ""
    tallies: dict[str, Tally] = field(default_factory=dict)
    scored_shuffled: bool = False  # the model's held-out score is from folds that ignore time

    def conclude(self) -> list[str]:
        """Refuses a table that cannot be predicted, and otherwise returns the notes on it."""
        notes = self.conclude_reading()
        if blank := self.wholly_blank():
            raise InputError(
                f"{blank}. Fill in what is missing. If it is not known when you predict, train with "
                "--drop for it."
            )
        return self.later_than_training() + notes + self.unusual_values()

    def conclude_reading(self) -> list[str]:
        """Refuses a column that cannot be read, and otherwise returns the notes on cells that could not."""
        self._refuse_unreadable()
        tallies = self.tallies.items()
        return _listed(
            {
                "Treated as missing": [f"{t.marked:,} in {n}" for n, t in tallies if t.marked],
                f"{WARNING}could not read, and treated as missing": [
                    f"{t.unread:,} in {n} (such as {t.example})" for n, t in tallies if t.unread
                ],
            }
        )

    def wholly_blank(self) -> str | None:
        """The columns that are, in a sentence with no full stop."""
        if blank := [repr(name) for name, tally in self.tallies.items() if tally.is_wholly_blank]:
            return f"{self.source} is blank in every row of {some(blank, 12)}, which training had filled"
        return None

    def unusual_values(self) -> list[str]:
        """Notes on single cells. Drift judges the same counts as shares of the file."""
        tallies = self.tallies.items()
        unseen = sum(tally.unseen for _, tally in tallies)
        categories = "category" if unseen == 1 else "categories"
        notes = {
            f"{self.source} has blanks where training had few or none": [
                f"{t.blank:,} in {name}" for name, t in tallies if t.has_unusual_blanks
            ],
            f"{WARNING}{self.source} has values far outside training's, so check their units": [
                f"{t.outside:,} in {name} ({_percent(t.outside / t.rows)} of rows are outside "
                f"{t.column.range_text})"
                for name, t in tallies
                if t.extreme or t.far >= MIN_FAR_SHARE * t.rows
            ],
            f"{self.source} has {unseen:,} unseen {categories}, treated as missing": [
                f"{t.unseen:,} in {name}" for name, t in tallies if t.unseen
            ],
        }
        return _listed(notes)

    def later_than_training(self) -> list[str]:
        """For a batch only, so that a row that is served alone stays quiet."""
        dates = [tally for tally in self.tallies.values() if tally.column.kind == "date"]
        if not (self.scored_shuffled and dates):
            return []
        tally = max(dates, key=lambda tally: tally.later)
        column = tally.column
        if tally.later <= max(1, tally.rows / 2) or column.high is None:
            return []
        return [
            f"{WARNING}{tally.later:,} of {self.source}'s rows are later than any in training "
            f"({column.name} after {column.text_of(column.high)}). The held-out score is from shuffled "
            f"folds, and does not speak for the future. Train with --time {column.name}."
        ]

    def _refuse_unreadable(self) -> None:
        for name, tally in self.tallies.items():
            filled = tally.rows - tally.blank
            if tally.other_unit > SLIP_SHARE * filled:
                raise InputError(
                    f"Column {name!r} was in {tally.column.measure} in training, but has "
                    f"{tally.unit_example}. Write it in the training table's unit."
                )
            if tally.unread >= MIN_REFUSED and tally.unread > filled / 2:
                raise InputError(
                    f"Column {name!r} held {tally.column.kind}s in training, but has "
                    f"{tally.example}. Write it as in the training table."
                )


def are_unusual_blanks(blanks: int, rows: int, column: Column) -> bool:
    """More than training's share of blanks explains."""
    if (usual := column.blank) is None:
        return False
    expected = rows * (usual + min(usual, 0.1, (1 - usual) / 2))
    return bool(blanks > expected + 4 * np.sqrt(rows * usual * (1 - usual)))


def is_far(values: Array | float, column: Column) -> Array | bool:
    """Far outside training's range. A later date never is."""
    far = _is_beyond(values, column, FAR_WIDTHS)
    if column.kind == "number" and column.low and column.low > 0:
        # Amounts in too large a unit are all near 0, which only their ratio to the range shows.
        return far | ((values > 0) & (values < column.low / FAR_RATIO))
    return far


def _is_beyond(values: Array | float, column: Column, widths: float) -> Array | bool:
    low, high = column.low, column.high
    if low is None or high is None or low == high:
        return False
    margin = widths * (high - low)
    if column.kind == "date":
        return values < low - max(margin, MIN_DAYS_EARLIER)
    return (values < low - margin) | (values > high + margin)


def _listed(notes: dict[str, list[str]]) -> list[str]:
    return [f"{start}: {some(items, 10)}." for start, items in notes.items() if items]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
