"""A table whose columns are read as numbers, labels or dates on request, and that can name a line."""

import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.files.dates import Dates, spelled_dates, typed_dates
from outfold.files.labels import WHOLE, Labels, as_written, comparable
from outfold.files.numbers import Numbers, plain_numbers, spelled_numbers
from outfold_tasks.errors import InputError, some, suggest
from outfold_tasks.values import Array

NO_FILE = "the table"  # the name of one that came from memory


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, pa.ChunkedArray]
    lines: Array
    line_word: str = "row"
    decimal: str = "."
    repeated: frozenset[str] = frozenset()  # names that the file gave to several columns
    _numbers: dict[str, Numbers] = field(default_factory=dict, repr=False)
    _texts: dict[str, Labels] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, keep: Array) -> "Table":
        if keep.all():
            return self
        columns = {name: column.filter(keep) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[keep], _numbers={}, _texts={})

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
        return f"{self.line_word}{'s' * (len(lines) > 1)} {some(lines)} of {self.name}"

    def cell(self, name: str, row: int) -> str:
        return str(self.columns[name][int(row)].as_py())[:60]

    def numbers(self, name: str) -> Numbers:
        if name not in self._numbers:
            self._numbers[name] = plain_numbers(
                self.columns[name], self.decimal
            ) or spelled_numbers(self._text(name), self.decimal)
        return self._numbers[name]

    def convert_all(self) -> None:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(self.numbers, self.columns))

    def required_numbers(self, name: str, role: str, rows: Array | bool = True) -> Array:
        """A column that must have a number in each of `rows`."""
        values = self.numbers(name).values
        if len(bad := np.flatnonzero(np.isnan(values) & rows)):
            raise self.gaps(name, role, bad, "a number")
        return values

    def gaps(self, name: str, role: str, rows: Array, kind: str) -> InputError:
        cell = self.cell(name, rows[0]).strip()
        blank = self.columns[name][int(rows[0])].as_py() is None or not cell
        found = "is blank" if blank else f"holds {cell!r}, which is not {kind},"
        return InputError(
            f"The {role} {name!r} {found} in {self.where(rows)}. Correct or delete "
            f"{'those rows' if len(rows) > 1 else 'that row'}."
        )

    def dates(self, name: str, order: str | None) -> Dates:
        if pa.types.is_temporal(self.columns[name].type):
            return typed_dates(self.columns[name])
        return spelled_dates(self._text(name), order)

    def labels(self, name: str) -> Labels:
        return comparable(self._text(name), self.decimal)

    def _text(self, name: str) -> Labels:
        if name not in self._texts:
            self._texts[name] = as_written(self.columns[name])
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
            pa.types.is_string(column.type)
            and pc.all(pc.match_substring_regex(column, WHOLE)).as_py()
        ):
            return column.cast(pa.int64())
        return column


def loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())
