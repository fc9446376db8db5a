"""Which rows of a file of events are one visitor's."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from outfold.experiments.dates import looks_dated, words_in
from outfold.experiments.ids import ROWS_AT_ONCE, id_codes
from outfold.experiments.job import NONE, PerVisitor
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

PERSON_WORDS = {"user", "visitor", "customer", "client", "account", "member", "player", "person"}
PERSON_WORDS |= {
    "device",
    "cookie",
    "anonymous",
    "distinct",
    "uid",
    "uuid",
    "guid",
    "email",
    "household",
}
ID_WORDS = {"id", "key", "no", "number", "hash", "pseudo"}
HEAD_ROWS = 100_000
# Of the ids that would be seen in several arms if each row's arm were drawn afresh, the share that may be.
MAX_CROSSING, MAX_CROSSING_UNNAMED = 0.25, 0.02
# For a column whose name does not say that it is a person. An advert or a page has more rows than this.
MAX_ROWS_AN_ID, MAX_SHARE_OF_ROWS, MIN_CHANCE_CROSSINGS = 100, 0.2, 10
MIN_PEOPLE = 10  # fewer are kinds of device, or of account


@dataclass(frozen=True)
class Visitors:
    column: str
    codes: Array  # [row] its visitor
    rows: Array  # [visitor] how many
    crossed: Array  # [visitor] marks those who were in several arms
    chance_crossings: float  # at least so many would be, if the arm had nothing to do with the id

    @classmethod
    def of(cls, column: str, ids: pa.ChunkedArray, arms: Array) -> "Visitors":
        codes = id_codes(ids)
        rows = np.bincount(codes)
        crossed = np.zeros(len(rows), bool)
        if len(rows) == len(codes):
            return cls(column, codes, rows, crossed, 0)
        one_arm = np.empty(len(rows), np.min_scalar_type(arms.max()))
        one_arm[codes] = arms
        crossed[codes[one_arm[codes] != arms]] = True
        shares = np.bincount(arms) / len(arms)
        chance_crossings = np.count_nonzero(rows > 1) * (1 - shares @ shares)
        return cls(column, codes, rows, crossed, float(chance_crossings))

    @property
    def repeat(self) -> bool:
        return len(self.rows) < len(self.codes)

    def keep_to_one_arm(self, max_crossing: float = MAX_CROSSING) -> bool:
        return bool(self.crossed.sum() <= max_crossing * self.chance_crossings)

    def first_rows(self, dates: Array) -> Array:
        """[visitor] the first row of the earliest date."""
        count = len(self.codes)
        first = np.full(len(self.rows), np.iinfo(np.int64).max)
        for start in range(0, count, ROWS_AT_ONCE):  # fresh memory for all rows would cost more
            rows = slice(start, start + ROWS_AT_ONCE)
            places = np.arange(*rows.indices(count))
            np.minimum.at(first, self.codes[rows], dates[rows].astype(np.int64) * count + places)
        return np.asarray(first % count)

    def combine(self, values: Array, first_rows: Array, how: PerVisitor) -> Array:
        """[visitor] from [row]."""
        if how == "max":
            largest: Array = values[first_rows]
            np.maximum.at(largest, self.codes, values)
            return largest
        totals = np.bincount(self.codes, values)
        return totals / self.rows if how == "mean" else totals

    def copies(self, values: Array, first_rows: Array) -> bool:
        """Whether each visitor's one value was copied to all of that visitor's rows, as a join does."""
        head, firsts = slice(HEAD_ROWS), values[first_rows]
        return (
            bool(firsts[self.rows > 1].any())
            and np.array_equal(values[head], firsts[self.codes[head]])
            and np.array_equal(values, firsts[self.codes])
        )


def read_visitors(
    table: Table, wanted: str | None, used: set[str], arms: Array, notes: list[str]
) -> Visitors | None:
    """By the column that `--group` names, or else by an id that repeats and keeps to one arm."""
    if wanted and (wanted.casefold() != NONE or table.lookup(wanted)):
        name = table.find(wanted, "--group")
        visitors = Visitors.of(name, table.columns[name], arms)
        if not visitors.keep_to_one_arm() and visitors.crossed.mean() > MAX_CROSSING_UNNAMED:
            raise InputError(
                f"{visitors.crossed.sum():,} of the {len(visitors.rows):,} values of {name!r} (--group) "
                "are in several arms, so the traffic was not split by it. Name the id that it was "
                "split by, or give --group none if each row's arm was drawn afresh."
            )
        return visitors if visitors.repeat else None
    if wanted:
        return None
    others = [name for name in table.columns if name not in used]
    ids = [_as_person(table, name, arms, notes) for name in others if _names_a_person(name)]
    if not any(ids):
        ids = [_as_any_id(table, name, arms, notes) for name in others if not _names_a_person(name)]
    # Of a user's id and a session's, the user's has fewer values.
    repeating = (visitors for visitors in ids if visitors and visitors.repeat)
    return min(repeating, key=lambda visitors: len(visitors.rows), default=None)


def _as_person(table: Table, name: str, arms: Array, notes: list[str]) -> Visitors | None:
    visitors = Visitors.of(name, table.columns[name], arms)
    if len(visitors.rows) < MIN_PEOPLE:
        return None
    if not visitors.keep_to_one_arm():
        notes.append(f"{name!r} repeats across arms, so rows are not combined by it.")
        return None
    return visitors


def _as_any_id(table: Table, name: str, arms: Array, notes: list[str]) -> Visitors | None:
    """A column whose name says nothing must show that it is an id. Its first rows rule out most."""
    column = table.columns[name]
    if not (pa.types.is_string(column.type) or pa.types.is_integer(column.type)):
        return None
    head = Visitors.of(name, column[:HEAD_ROWS], arms[:HEAD_ROWS])
    if not (head.repeat and head.keep_to_one_arm(MAX_CROSSING_UNNAMED)) or looks_dated(table, name):
        return None
    visitors = Visitors.of(name, column, arms)
    if (
        visitors.chance_crossings < MIN_CHANCE_CROSSINGS
        or not visitors.keep_to_one_arm(MAX_CROSSING_UNNAMED)
        # Such as a voucher's code, which is blank or "none" for the whole control.
        or max(visitors.rows.max(), column.null_count) > MAX_SHARE_OF_ROWS * len(table)
    ):
        return None
    if visitors.rows[visitors.rows > 1].mean() > MAX_ROWS_AN_ID:
        notes.append(
            f"Warning: Each value of {name!r} keeps to one arm. If the traffic was split by it, "
            f"the intervals are too narrow: give --group {name!r}. If not, give --group none."
        )
        return None
    return visitors


def _names_a_person(name: str) -> bool:
    words = {word if word in PERSON_WORDS else word.removesuffix("id") for word in words_in(name)}
    return bool(words & PERSON_WORDS) and words <= PERSON_WORDS | ID_WORDS | {""}
