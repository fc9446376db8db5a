"""One row of plain Python values, straight to features. The general reader takes milliseconds to start."""

import datetime
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from outfold.columns.features import Layout, date_features, rescaled
from outfold.columns.kinds import Column
from outfold.columns.oddities import are_unusual_blanks, is_far
from outfold.tables.table import Notation
from outfold_tasks.features.rows import FeatureRows

NUMBERS = {int, float, np.int64, np.int32, np.float64, np.float32}
LABELS = {int, np.int64, np.int32, str, np.str_}
LARGEST = 1e15
PLAIN_NUMBER = {
    ".": re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"),
    ",": re.compile(r"-?[0-9]+(,[0-9]+)?"),
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
ABSENT = object()


class RowReader:
    def __init__(self, columns: list[Column]) -> None:
        self._columns, self._layout = columns, Layout.of(columns)
        self._ranks = [{level: rank for rank, level in enumerate(c.levels)} for c in columns]
        self._counts_blanks = [are_unusual_blanks(1, 1, column) for column in columns]
        self._is_plain = not any(map(_needs_general_reader, columns))

    def read(self, cells: dict[Any, Any]) -> FeatureRows | None:
        """None if any cell is not plainly what its column wants, or is unlike training's.

        The general reader then decides, and says what it noticed.
        """
        if not self._is_plain:
            return None
        values: list[Any] = []
        days = {}
        for at, column in enumerate(self._columns):
            cell, kind = cells.get(column.name, ABSENT), column.kind
            value: Any
            if kind == "date":
                if (day := _day(cell)) is None or is_far(day, column):
                    return None
                days[at] = day
                values += [part[0] for part in date_features(np.array([day]), column)]
            else:
                if _is_blank(cell):
                    value = None if self._counts_blanks[at] else math.nan
                elif kind == "number":
                    cell = int(cell) if type(cell) is bool and not column.measure else cell
                    value = _feature_of(number_in(cell, column.notation, cells), column)
                else:
                    value = self._ranks[at].get(_label_of(cell))
                if value is None:
                    return None
                values.append(value)
            if column.words:
                values.append(0)
        values += [days[later] - days[earlier] for earlier, later in self._layout.pairs]
        return FeatureRows(np.array([values], np.float32))


def number_in(cell: Any, notation: Notation | None, row: dict[Any, Any]) -> float | None:
    """A number, or text that is plainly one, with the decimal mark that its column had in training."""
    if type(cell) is str:
        mark, other = (",", ".") if notation and notation.mark == "," else (".", ",")
        if not PLAIN_NUMBER[mark].fullmatch(cell):
            return None
        could_be_thousands = cell[-4:-3] == mark
        if could_be_thousands and any(type(c) is str and other in c for c in row.values()):
            return None  # the other cells have a vote
        cell = float(cell.replace(",", "."))
    return float(cell) if type(cell) in NUMBERS and abs(cell) < LARGEST else None


def _feature_of(number: float | None, column: Column) -> float | None:
    if number is None:
        return None
    if not (column.low or 0) <= number <= (column.high or 0) and is_far(number, column):
        return None
    if column.origin == 0 and column.unit == 1:
        return number
    return float(rescaled(np.array([number]), column)[0])


def _is_blank(cell: Any) -> bool:
    if type(cell) is str:
        return not cell
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _label_of(cell: Any) -> str:
    """No level is empty."""
    if type(cell) is bool:
        return str(cell).lower()
    return str(cell).strip() if type(cell) in LABELS else ""


def _needs_general_reader(column: Column) -> bool:
    """Whether even a plain number or date must be converted, or may be refused. Text always must."""
    if column.kind == "text":
        return True
    if column.measure:
        return not column.measure.takes_bare_numbers
    return bool(column.clock and column.clock.zones)


def _day(cell: Any) -> float | None:
    """Since 1970, for a date with no time of day."""
    if isinstance(cell, str) and ISO_DATE.fullmatch(cell):
        with suppress(ValueError):
            cell = datetime.date.fromisoformat(cell)
    if not isinstance(cell, datetime.date) or not 1900 < cell.year < 2100:
        return None
    if isinstance(cell, datetime.datetime) and (cell.tzinfo or cell.time() != datetime.time()):
        return None
    return float(cell.toordinal() - datetime.date(1970, 1, 1).toordinal())
