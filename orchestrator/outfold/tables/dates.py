"""Dates in their common spellings. Day and month are never told apart by guessing."""

import re
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from outfold.tables import zones
from outfold.tables.labels import Labels
from outfold.tables.numbers import MISSING, SLIP_SHARE, SLIPS, matches
from outfold.tables.options import Order
from outfold_tasks.values import Array

MICROSECONDS_A_DAY = 86_400e6
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = r"^(1[6-9]|2[0-2])\d\d([-/.]\d\d?[-/.]\d\d?([ T].*)?|-[01]\d|[01]\d[0-3]\d)$"
SERIAL, SERIAL_OF_1970 = r"^[1-7]\d{4}(\.\d+)?$", 25569  # a spreadsheet's count of days
YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)( .*)?$"
WORDED = rf"(?i)^(\w{{3,9}}, )?(\d\d?[-. /]*)?{MONTH}[- /]*(\d\d?,? )?(\d{{4}}|\d\d)([ :]\d.*)?$"


@dataclass(frozen=True)
class Dates:
    days: Array  # since 1970, in UTC if a zone was given; NaN where there is no date
    junk: Array  # marks the rows that hold something else
    order: Order | None = None  # if the spelling needed one
    ambiguous: str | None = None  # a cell that reads both ways, if nothing settled the order
    contrary: str | None = None  # a cell against the given order, if those are more than slips
    offsets: Array | None = None  # seconds ahead of UTC, if any cell gave its zone; else NaN
    zone: str | None = None  # the name that a typed column gave

    @property
    def local(self) -> Array:
        """The days as each cell's own clock shows them."""
        return self.days if self.offsets is None else zones.shifted(self.days, self.offsets)


def typed_dates(column: pa.ChunkedArray) -> Dates:
    zone = getattr(column.type, "tz", None)
    ticks = column.cast(pa.timestamp("us", "UTC" if zone else None), safe=False)
    days = ticks.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy() / MICROSECONDS_A_DAY
    dates = Dates(days, np.zeros(len(column), bool))
    if not zone:
        return dates
    named = None if zone[0] in "+-" else zone  # an offset may be a place's winter or summer
    return replace(dates, offsets=zones.offsets_at(zone, days), zone=named)


def spelled_dates(text: Labels, order: Order | None, with_zones: bool = True) -> Dates:
    """A given order holds for every cell. With none, the column must show its own.

    Without `with_zones`, as in a model of format 2, pandas reads the offsets and none is kept.
    """
    trimmed, codes = pc.utf8_trim_whitespace(text.levels), text.codes
    if not with_zones or not matches(trimmed, zones.ZONED).any():
        return _read(trimmed, codes, order)
    local, written = zones.split_zones(trimmed)
    dates = _read(local, codes, order)
    offsets = zones.offsets_written(written.take(codes), dates.days)
    unknown = np.asarray(written.is_valid())[codes] & np.isnan(offsets)
    days = np.where(unknown, np.nan, zones.shifted(dates.days, -offsets))
    return replace(dates, days=days, junk=dates.junk | unknown, offsets=offsets)


def _read(trimmed: pa.Array, codes: Array, order: Order | None) -> Dates:
    cells = trimmed.to_pandas()
    year_first, year_last, worded, serial, missing = (
        np.array(pc.match_substring_regex(trimmed, pattern, ignore_case=True))
        for pattern in (YEAR_FIRST, YEAR_LAST, WORDED, SERIAL, MISSING)
    )
    days = np.full(len(cells), np.nan)
    days[year_first | worded] = _parse(cells[year_first | worded], False)
    days[serial] = cells[serial].astype(float) - SERIAL_OF_1970
    ambiguous = contrary = None
    if not year_last.any():
        return Dates(days[codes], (np.isnan(days) & ~missing)[codes])
    leading, middle = np.zeros((2, len(cells)), int)
    found = cells[year_last].str.extract(YEAR_LAST)[[0, 1]].astype(int)
    leading[year_last], middle[year_last] = found.to_numpy().T
    shows: dict[Order, Array] = {"dmy": leading > 12, "mdy": middle > 12}
    if order:
        against = shows["mdy" if order == "dmy" else "dmy"]
        year_last &= ~against
        if against[codes].sum() > max(SLIPS, SLIP_SHARE * shows[order][codes].sum()):
            contrary = cells[against].iloc[0]
    elif len(shown := [name for name, marks in shows.items() if marks.any()]) == 1:
        order = shown[0]
    elif (leading != middle).any():
        ambiguous = cells[leading != middle].iloc[0]
    days[year_last] = _parse(cells[year_last], order == "dmy")
    return Dates(days[codes], (np.isnan(days) & ~missing)[codes], order, ambiguous, contrary)


def _parse(cells: "pd.Series[str]", day_first: bool) -> Array:
    """In the first cell's format, which is fast; then whatever is left, a cell at a time."""
    days = np.full(len(cells), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns of the guesses that are checked above
        guessed = guess_datetime_format(cells.iloc[0], day_first) if len(cells) else None
        # With 13/01 first, or 01/13, pandas would follow the cell and not the order asked for.
        if guessed and re.match("%d" if day_first else "%[^d]|%d.%[bB]", guessed):
            days = _days(pd.to_datetime(cells, format=guessed, errors="coerce", utc=True))
        if (left := np.isnan(days)).any():
            options = {"format": "mixed", "dayfirst": day_first, "errors": "coerce", "utc": True}
            days[left] = _days(pd.to_datetime(cells[left], **options))  # type: ignore[call-overload]
    return days


def _days(stamps: "pd.Series[pd.Timestamp]") -> Array:
    moments = stamps.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
