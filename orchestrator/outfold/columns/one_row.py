"""One row of plain Python values, straight to features. The general reader takes milliseconds to start."""

import datetime
import re
from contextlib import suppress
from typing import Any

import numpy as np

from outfold.columns.features import Layout, date_features, rescaled
from outfold.columns.kinds import Column
from outfold.columns.oddities import are_unusual_blanks, is_far
from outfold_tasks.features.rows import FeatureRows

NUMBERS = {int, float, np.int64, np.int32, np.float64, np.float32}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class RowReader:
    def __init__(self, columns: list[Column]) -> None:
        self._columns, self._layout = columns, Layout.of(columns)
        self._ranks = [{level: rank for rank, level in enumerate(c.levels)} for c in columns]
        self._counts_blanks = [are_unusual_blanks(1, 1, column) for column in columns]
        self._ranges = [(column.low or 0.0, column.high or 0.0) for column in columns]
        self._is_plain = not any(map(_needs_general_reader, columns))

    def read(self, cells: dict[Any, Any]) -> FeatureRows | None:
        """None if any cell is not plainly what its column wants, or is unlike training's.

        The general reader then decides, and says what it noticed.
        """
        if not self._is_plain:
            return None
        values: list[Any] = []
        days = {}
        for at, (column, ranks) in enumerate(zip(self._columns, self._ranks, strict=True)):
            cell = cells.get(column.name, self)
            missing = cell is None or (isinstance(cell, float) and np.isnan(cell))
            if missing and self._counts_blanks[at]:
                return None
            if column.kind == "category" and (missing or type(cell) in (str, int, bool)):
                rank = (
                    np.nan
                    if missing
                    else ranks.get(str(cell).lower() if type(cell) is bool else str(cell).strip())
                )
                own: Any = None if rank is None else [rank]
            elif column.kind == "number" and (
                missing or (type(cell) in NUMBERS and abs(cell) < 1e15)
            ):
                low, high = self._ranges[at]
                if not (missing or low <= cell <= high) and is_far(cell, column):
                    return None
                own = [np.nan if missing else cell]
                if (column.origin, column.unit) != (0, 1):
                    own = rescaled(np.array(own, float), column)
            elif column.kind == "date" and (day := _day(cell)) is not None:
                if is_far(day, column):
                    return None
                days[at] = day
                own = [part[0] for part in date_features(np.array([day]), column)]
            else:
                return None
            if own is None:
                return None
            values += [*own, 0] if column.words else list(own)
        values += [days[later] - days[earlier] for earlier, later in self._layout.pairs]
        return FeatureRows(np.array([values], np.float32))


def _needs_general_reader(column: Column) -> bool:
    """Whether even a plain number or date must be converted, or may be refused."""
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
