"""A table whose columns are read as numbers, labels or dates on request, and that can name a line."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.dates import Dates, spelled_dates, typed_dates
from outfold.tables.labels import WHOLE, Labels, as_written, comparable
from outfold.tables.numbers import Mark, Numbers, Spelled, Votes, plain_numbers
from outfold.tables.options import FileOptions, Order
from outfold.tables.stored import Cells, Columns, Stored
from outfold_tasks.errors import InputError, some, suggest
from outfold_tasks.values import Array

NO_FILE = "the table"  # the name of one that came from memory
MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}
MAX_CELLS_AT_ONCE = 40_000_000  # over all threads, each of which holds a few copies of its column
MIN_THREADED_ROWS = 5000  # on fewer, threads mostly wait for each other

T = TypeVar("T")


@dataclass(frozen=True)
class Notation:
    """How a column's numbers were written in training."""

    mark: Mark
    separator: str  # a later file with another one comes from another program, with its own habits


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, pa.ChunkedArray]
    lines: Array
    options: FileOptions
    by_hand: bool = False
    line_word: str = "row"
    separator: str | None = None  # of a text file with several columns
    votes: Votes = field(default_factory=Votes)  # of a sample of all the columns
    repeated: frozenset[str] = frozenset()  # names that the file gave to several columns
    typed: dict[str, Array] = field(default_factory=dict)  # numbers among text; see Sheet
    durations: frozenset[str] = frozenset()  # columns that were stored as such, and hold seconds
    _read: dict[tuple[str, Mark | None], tuple[Numbers, Mark | None]] = field(
        default_factory=dict, repr=False
    )
    _texts: dict[str, Labels] = field(default_factory=dict, repr=False)
    _dates: dict[tuple[str, Order | None, bool], Dates] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def held(self) -> Mapping[str, Cells]:
        """The columns, without making whole those of a long table."""
        return self.columns.held if isinstance(self.columns, Columns) else self.columns

    def is_text(self, name: str) -> bool:
        return bool(pa.types.is_string(self.held[name].type))

    def has_only_numbers(self, name: str) -> bool:
        """True only where that shows without reading a long table's column."""
        held = self.held[name]
        return isinstance(held, Stored) and held.has_only_numbers()

    def irregular(self, name: str) -> pa.ChunkedArray:
        """Cells among which is every text that is not a decimal as a program writes it."""
        held = self.held[name]
        return held.irregular() if isinstance(held, Stored) else held

    def for_column(self, name: str) -> "Table":
        """To work on one column. A long table's numbers are then forgotten with the result."""
        return replace(self, _read={}) if isinstance(self.held[name], Stored) else self

    def each(self, work: Callable[["Table", str], T], names: Iterable[str]) -> list[T]:
        """Works on those columns, on as many cores as their length allows."""
        threads = min(pa.cpu_count(), max(1, MAX_CELLS_AT_ONCE // max(1, len(self))))
        with ThreadPoolExecutor(threads) as pool:
            mapped = pool.map if len(self) >= MIN_THREADED_ROWS else map
            return list(mapped(lambda name: work(self.for_column(name), name), names))

    def take(self, keep: Array) -> "Table":
        if keep.all():
            return self
        columns = Columns({name: column.filter(keep) for name, column in self.held.items()})
        typed = {name: values[keep] for name, values in self.typed.items()}
        lines = self.lines[keep]
        return replace(
            self, columns=columns, typed=typed, lines=lines, _read={}, _texts={}, _dates={}
        )

    def with_column(self, name: str, cells: pa.ChunkedArray) -> "Table":
        columns = Columns({**self.held, name: cells})
        return replace(self, columns=columns, _read={}, _texts={}, _dates={})

    def lookup(self, wanted: str) -> str | None:
        """The column of that name; letter case, spaces and underscores count only to break a tie."""
        if wanted.strip() in self.columns:
            return wanted.strip()
        alike = [name for name in self.columns if loosely(name) == loosely(wanted)]
        return alike[0] if len(alike) == 1 else None

    def find(self, wanted: str, role: str) -> str:
        if (name := self.lookup(wanted)) is None:
            hint = suggest(wanted, self.columns)
            raise InputError(f"{self.name} has no column {wanted!r} ({role}). {hint}")
        if name in self.repeated:
            raise InputError(f"{self.name} has several columns named {name!r}. Rename all but one.")
        return name

    def where(self, rows: Array) -> str:
        """ "lines 3, 8 and 2 more of train.csv", for a mask or an index."""
        lines = self.lines[rows].tolist()
        return f"{self.line_word}{'s' if len(lines) > 1 else ''} {some(lines)} of {self.name}"

    def cell(self, name: str, row: int) -> str:
        return self.cells(name, [row])[0]

    def cells(self, name: str, rows: Sequence[int] | Array) -> list[str]:
        """The start of each, for a few rows."""
        held = self.held[name]
        if isinstance(held, Stored):
            cells = list(held.take(np.asarray(rows)))
        else:
            cells = [held[int(row)] for row in rows]
        return [str(cell.as_py())[:60] for cell in cells]

    def numbers(self, name: str, trained: Notation | None = None) -> Numbers:
        """With `trained`, a cell's value does not depend on the other cells."""
        if binding := self._binding_mark(trained):
            return self._numbers_as_trained(name, binding)
        usual = self._usual_mark
        if trained and usual != trained.mark and not self.options.decimal:
            usual = self.votes.mark(None)
        numbers, mark = self._numbers_by_vote(name, usual)
        if not mark and (votes := self._spelled(name).votes).either:
            raise InputError(
                f"In column {name!r} of {self.name}, the mark in {votes.example!r} could be for "
                "decimals or for thousands. Say which with --decimal point or --decimal comma."
            )
        return numbers

    def likely_numbers(self, name: str) -> Numbers:
        """For a column that may never be used, so that a doubt about it is no error."""
        return self._numbers_by_vote(name, self._usual_mark)[0]

    def notation(self, name: str) -> Notation | None:
        mark = self._numbers_by_vote(name, self._usual_mark)[1]
        return Notation(mark, self.separator or ",") if mark else None

    def convert_all(self) -> None:
        """But for a long table's columns, whose numbers would fill the memory."""
        names = [name for name, cells in self.held.items() if not isinstance(cells, Stored)]
        self.each(Table.likely_numbers, names)

    @cached_property
    def _usual_mark(self) -> Mark | None:
        """Beside commas as separators a decimal comma is rare. Beside others, either is common."""
        convention: Mark | None = "." if self.separator in (",", None) else None
        return MARKS.get(self.options.decimal) or self.votes.mark(convention)

    def _binding_mark(self, trained: Notation | None) -> Mark | None:
        if trained and not self.options.decimal and self.separator in (None, trained.separator):
            return trained.mark
        return None

    def _numbers_by_vote(self, name: str, usual: Mark | None) -> tuple[Numbers, Mark | None]:
        if (name, usual) not in self._read:
            numbers, mark = self._plain_numbers(name, usual), usual
            if not numbers:
                spelled = self._spelled(name)
                mark = usual if self.options.decimal else spelled.mark(usual)
                numbers = spelled.numbers(mark or ".")
            self._read[name, usual] = self._with_typed(name, numbers), mark
        return self._read[name, usual]

    def _plain_numbers(self, name: str, mark: Mark | None) -> Numbers | None:
        if not isinstance(held := self.held[name], Stored):
            return plain_numbers(self._untyped(name), mark)
        if numbers := held.numbers(mark):
            return numbers
        written = self.written(name)
        texts = pc.if_else(pc.equal(written.levels, ""), None, written.levels)
        distinct = plain_numbers(pa.chunked_array([texts]), mark)
        return distinct and Numbers(distinct.values[written.codes], distinct.junk[written.codes])

    def _numbers_as_trained(self, name: str, mark: Mark) -> Numbers:
        numbers, shown = self._numbers_by_vote(name, mark)
        doubted = self.votes.contradict(mark) and self.is_text(name)
        if shown == mark and not doubted:
            return numbers
        spelled = self._spelled(name)
        votes = spelled.votes
        if votes.contradict(mark) or (
            doubted and votes.either and not (votes.point or votes.comma)
        ):
            was, other = ("point", "comma") if mark == "." else ("comma", "point")
            raise InputError(
                f"Column {name!r} had a decimal {was} in training, but {self.name} seems to have "
                f"a decimal {other}, as in {votes.example!r}. Say which with --decimal {other} or "
                f"--decimal {was}."
            )
        return self._with_typed(name, spelled.numbers(mark))

    def _spelled(self, name: str) -> Spelled:
        return Spelled(
            as_written(self._untyped(name)) if name in self.typed else self.written(name)
        )

    def _untyped(self, name: str) -> pa.ChunkedArray:
        column = self.columns[name]
        return (
            pc.if_else(np.isnan(self.typed[name]), column, None) if name in self.typed else column
        )

    def _with_typed(self, name: str, numbers: Numbers) -> Numbers:
        if (typed := self.typed.get(name)) is None:
            return numbers
        return replace(numbers, values=np.where(np.isfinite(typed), typed, numbers.values))

    def required_numbers(
        self, name: str, role: str, rows: Array | bool = True, trained: Notation | None = None
    ) -> Array:
        """A column that must have a number in each of `rows`."""
        values = self.numbers(name, trained).values
        if len(bad := np.flatnonzero(np.isnan(values) & rows)):
            raise self.gaps(name, role, bad, "a number")
        return values

    def gaps(self, name: str, role: str, rows: Array, kind: str) -> InputError:
        cell = self.cell(name, rows[0]).strip()
        blank = self.held[name].slice(int(rows[0]), 1).null_count or not cell
        found = "is blank" if blank else f"holds {cell!r}, which is not {kind},"
        return InputError(f"The {role} {name!r} {found} in {self.where(rows)}. {self.remedy(rows)}")

    def remedy(self, rows: Array) -> str:
        """For faulty rows. Where they are most of the table, the fault is more likely the column."""
        if (count := len(self.lines[rows])) > len(self) / 2:
            return "That is most of the table, so check that it is the right column."
        return f"Correct or delete {'those rows' if count > 1 else 'that row'}."

    def dates(self, name: str, order: Order | None, with_zones: bool = True) -> Dates:
        if (key := (name, order, with_zones)) not in self._dates:
            self._dates[key] = (
                typed_dates(self.columns[name])
                if pa.types.is_temporal(self.held[name].type)
                else spelled_dates(self.written(name), order, with_zones)
            )
        return self._dates[key]

    def labels(self, name: str, trained: Notation | None = None) -> Labels:
        mark = self._binding_mark(trained) or self._usual_mark
        return comparable(self.written(name), mark or ".")

    def written(self, name: str) -> Labels:
        if name not in self._texts:
            held = self.held[name]
            self._texts[name] = held.written() if isinstance(held, Stored) else as_written(held)
        return self._texts[name]

    def required_labels(self, name: str, role: str) -> Labels:
        labels = self.labels(name)
        if len(blank := np.flatnonzero(labels.codes < 0)):
            raise self.gaps(name, role, blank, "a label")
        return labels

    def as_given(self, name: str) -> pa.ChunkedArray:
        """For copying to our own files: whole numbers if that changes no character, else as it is."""
        column = self.columns[name]
        if (
            self.by_hand
            and pa.types.is_string(column.type)
            and pc.all(pc.match_substring_regex(column, WHOLE)).as_py()
        ):
            return column.cast(pa.int64())
        return column


def matching(tables: list[Table], patterns: list[str], option: str) -> set[str]:
    """The columns that an option names. * matches anything."""
    found = set()
    for pattern in patterns:
        alike = names_matching((name for table in tables for name in table.columns), pattern)
        named = {table.find(pattern, option) for table in tables if table.lookup(pattern)}
        found |= named or alike or {tables[0].find(pattern, option)}
    return found


def names_matching(names: Iterable[str], pattern: str) -> set[str]:
    wild = loosely(pattern).replace("[", "[[]")
    return {name for name in names if fnmatchcase(loosely(name), wild)}


def loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())
