"""Which rows of a file of events are one visitor's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.experiments.dates import words_in
from outfold.experiments.job import NONE, PerVisitor
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

PERSON_WORDS = {"user", "visitor", "customer", "client", "account", "member", "player", "person"}
PERSON_WORDS |= {"device", "cookie", "anonymous", "distinct", "uid", "uuid", "guid", "email"}
ID_WORDS = {"id", "key", "no", "number", "hash", "pseudo"}
HEAD_ROWS = 100_000
# Of the ids that would be seen in several arms if each row's arm were drawn afresh, the share that may be.
MAX_CROSSING, MAX_CROSSING_UNNAMED = 0.25, 0.02
# For a column whose name does not say that it is a person. An advert or a page has more rows than this.
MAX_ROWS_AN_ID, MIN_CHANCE_CROSSINGS = 100, 10


@dataclass(frozen=True)
class Visitors:
    column: str
    codes: Array  # [row] its visitor
    rows: Array  # [visitor] how many
    crossed: Array  # [visitor] marks those who were in several arms
    chance_crossings: float  # at least so many would be, if the arm had nothing to do with the id

    @classmethod
    def of(cls, column: str, ids: pa.ChunkedArray, arms: Array) -> "Visitors":
        codes = _codes(ids)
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
        np.minimum.at(first, self.codes, dates.astype(np.int64) * count + np.arange(count))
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
    # Of a user's id and a session's, the user's has fewer values.
    candidates = _candidates(table, used, arms, notes)
    return min(candidates, key=lambda visitors: len(visitors.rows), default=None)


def _candidates(table: Table, used: set[str], arms: Array, notes: list[str]) -> Iterator[Visitors]:
    others = [name for name in table.columns if name not in used]
    people = [name for name in others if _names_a_person(name)]
    has_person = False
    for name in people:
        visitors = Visitors.of(name, table.columns[name], arms)
        if len(visitors.rows) < MIN_CHANCE_CROSSINGS:  # a kind of device, or of account
            continue
        has_person |= visitors.keep_to_one_arm()
        if visitors.repeat and visitors.keep_to_one_arm():
            yield visitors
        elif visitors.repeat:
            notes.append(f"{name!r} repeats across arms, so rows are not combined by it.")
    for name in [] if has_person else others:
        column = table.columns[name]
        if name in people or not (
            pa.types.is_string(column.type) or pa.types.is_integer(column.type)
        ):
            continue
        head = Visitors.of(name, column[:HEAD_ROWS], arms[:HEAD_ROWS])
        if not (head.repeat and head.keep_to_one_arm(MAX_CROSSING_UNNAMED)):
            continue
        visitors = Visitors.of(name, column, arms)
        if visitors.chance_crossings < MIN_CHANCE_CROSSINGS:
            continue
        if not visitors.keep_to_one_arm(MAX_CROSSING_UNNAMED):
            continue
        if len(table) <= MAX_ROWS_AN_ID * len(visitors.rows):
            yield visitors
        else:
            notes.append(
                f"Warning: Each value of {name!r} keeps to one arm. If the traffic was split by it, "
                f"the intervals are too narrow: give --group {name!r}. If not, give --group none."
            )


def _names_a_person(name: str) -> bool:
    words = {
        word.removesuffix("id") if word not in PERSON_WORDS else word for word in words_in(name)
    }
    return bool(words & PERSON_WORDS) and words <= PERSON_WORDS | ID_WORDS | {""}


def _codes(ids: pa.ChunkedArray) -> Array:
    """From 0, with none skipped. A row with no id is a visitor by itself."""
    if pa.types.is_string(ids.type):
        with suppress(pa.ArrowInvalid):
            ids[:100].cast(pa.int64())  # text fails here, at once
            ids = ids.cast(pa.int64())
    if pa.types.is_integer(ids.type) and not ids.null_count:
        numbers = ids.to_numpy()
        if (size := int(numbers.max()) - int(numbers.min()) + 1) <= 8 * len(numbers):
            offsets = numbers.astype(np.int64, copy=False) - numbers.min().astype(np.int64)
            seen = np.zeros(size, bool)
            seen[offsets] = True
            return np.asarray((seen.cumsum(dtype=np.int32) - 1)[offsets], np.intp)
    encoded = pc.dictionary_encode(ids).combine_chunks()
    codes: Array = encoded.indices.fill_null(-1).to_numpy().astype(np.intp)
    blank = codes < 0
    codes[blank] = len(encoded.dictionary) + np.arange(np.count_nonzero(blank))
    return codes
