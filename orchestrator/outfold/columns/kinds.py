"""What each column is, and how it is read. Training decides, and that binds every later table."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.columns.texts import is_prose
from outfold.tables.dates import Dates
from outfold.tables.options import Order
from outfold.tables.table import Notation, Table
from outfold_tasks.errors import InputError, some
from outfold_tasks.scaling import single_precision_scale
from outfold_tasks.values import Array

# A column is numbers, or dates, if this share of its filled cells are.
MOSTLY = 0.8
# A word among numbers, such as 45+, is information once it is in this many rows.
RECURS, MOST_WORDS = 3, 24
# Up to this many words may fill any share of a column that has many different numbers.
FEW_WORDS, MANY_NUMBERS = 5, 12
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|idx|index|key|no|nr|number|rownames|row))|.*[a-z](Id|ID)")
DATE_NAME = re.compile(r"(?i:(^|[\W_])date|date($|[\W_])|datum)|Date")
DATE_PARTS = ("day", "month", "weekday", "day of month", "day of year", "hour")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "category", "date", "text"]
    levels: list[str] = field(default_factory=list)  # sorted
    order: Order | None = None  # of day and month
    parts: list[str] = field(default_factory=list)  # those of a date that vary
    notation: Notation | None = None
    words: list[str] = field(default_factory=list)  # that recur among its numbers or dates
    # A number, or a date's count of days, reaches the models as (value - origin) / unit.
    origin: float = 0.0
    unit: float = 1.0
    compared: bool = True  # a date, with the other dates
    # The least and greatest in training, of a number or of a date's days since 1970.
    low: float | None = None
    high: float | None = None
    blank: float | None = None  # the share of training rows with no value


def learn_columns(
    table: Table, reserved: set[str], categorical: set[str], texts: set[str], notes: list[str]
) -> list[Column]:
    names = [name for name in table.columns if name not in reserved]
    undeclared = [name for name in names if name not in categorical | texts]
    maybe_dates = [name for name in undeclared if _could_be_dates(table, name)]
    # One column that shows the order of day and month settles it for those that do not.
    orders = {name: table.dates(name, None).order for name in maybe_dates}
    shown = set(orders.values()) - {None}
    shared = shown.pop() if len(shown) == 1 else None

    columns, unused = [], []
    for name in names:
        found: Column | str | None = Column(name, "text") if name in texts else None
        if name in maybe_dates:
            found = _date(table, name, orders[name] or shared)
        if name not in categorical:
            found = found or _number(table, name)
        found = found or _category(table, name, declared=name in categorical)
        if isinstance(found, Column):
            columns.append(replace(found, notation=table.notation(name)))
        else:
            unused.append(f"{name} ({found})")
    kinds = Counter(column.kind for column in columns)
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    notes.append(f"Read {table.name}: {len(table):,} rows; feature columns: {counts or 'none'}.")
    if unused:
        notes.append(f"Not used as features: {some(unused, 10)}.")
    if worded := [f"{some(map(repr, c.words), 3)} in {c.name}" for c in columns if c.words]:
        notes.append(f"Words among numbers or dates, kept as categories: {some(worded)}.")
    return columns


def read_dates(table: Table, name: str, order: Order | None) -> Dates:
    """`order` is what training showed. The user's option comes before it."""
    order = table.options.dates or order
    dates = table.dates(name, order)
    place = f"In column {name!r} of {table.name}"
    if dates.contrary:
        source = "--dates says" if table.options.dates else "the other dates are"
        raise InputError(
            f"{place}, {dates.contrary!r} cannot be in the order {order}, as {source}. "
            "Give the file's order with --dates, or write the dates as 2024-01-31."
        )
    if dates.ambiguous and _mostly(dates.days, dates.junk):
        raise InputError(
            f"{place}, {dates.ambiguous!r} could have the day or the month first. Say which with "
            "--dates dmy or --dates mdy, or write the dates as 2024-01-31."
        )
    return dates


def date_parts(days: Array) -> dict[str, Array]:
    day = np.floor(np.nan_to_num(days)).astype("datetime64[D]")
    month, year = day.astype("datetime64[M]"), day.astype("datetime64[Y]")
    parts = days, month - year, np.floor(days + 3) % 7, day - month, day - year, days % 1 * 24
    return {
        name: np.where(np.isnan(days), np.nan, values.astype(float).round(6))
        for name, values in zip(DATE_PARTS, parts, strict=True)
    }


def _could_be_dates(table: Table, name: str) -> bool:
    if not len(junk := np.flatnonzero(table.likely_numbers(name).junk)):
        # 45322 and 20240131 are dates only in a column that is called one.
        return bool(DATE_NAME.search(name)) and not table.dates(name, None).junk.any()
    sample = pc.unique(pa.array([table.cell(name, row) for row in junk[:: 1 + len(junk) // 24]]))
    return bool(np.mean(pc.match_substring_regex(sample, r"\d\D+\d|[A-Za-z]{3}\D?\d\d")) > 0.5)


def _date(table: Table, name: str, order: Order | None) -> Column | None:
    dates = read_dates(table, name, order)
    if (words := _words_among(table, name, dates.days, dates.junk)) is None:
        return None
    parts = [part for part, v in date_parts(dates.days).items() if np.nanmin(v) < np.nanmax(v)]
    whole_days = not (dates.days % 1 > 0).any()  # single precision holds those exactly
    origin, unit = (0.0, 1.0) if whole_days else single_precision_scale(dates.days)
    order = dates.order or table.options.dates
    column = Column(
        name, "date", [], order, parts or ["day"], words=words, origin=origin, unit=unit
    )
    return _with_range(column, dates.days, dates.junk)


def _number(table: Table, name: str) -> Column | str | None:
    """The column, why it is not used, or None if it is not numbers."""
    likely, cells = table.likely_numbers(name), table.columns[name]
    if (words := _words_among(table, name, likely.values, likely.junk)) is None:
        return None
    values = table.numbers(name).values
    many_words = likely.junk.sum() > max(2, len(values) / 100)
    if many_words and len(table.labels(name).levels) <= MANY_NUMBERS:
        return None  # a few codes, such as 2, 3, 4 and "5 or more"
    if not (values[:1000] % 1 > 0).any():
        if ID_NAME.fullmatch(name) and len(np.unique(values)) == len(values):
            return "an id"
        if pa.types.is_string(cells.type) and _has_leading_zeros(cells):
            return None  # a code, such as a postcode
    origin, unit = single_precision_scale(values)
    column = Column(name, "number", words=words, origin=origin, unit=unit)
    return _with_range(column, values, likely.junk)


def _with_range(column: Column, values: Array, junk: Array) -> Column:
    blank = (np.count_nonzero(np.isnan(values)) - np.count_nonzero(junk)) / len(values)
    return replace(column, low=float(np.nanmin(values)), high=float(np.nanmax(values)), blank=blank)


def _words_among(table: Table, name: str, values: Array, junk: Array) -> list[str] | None:
    """The words that recur among the values; None if words are what the column holds."""
    if np.isnan(values).all():
        return None
    if not junk.any():
        return []
    labels = table.labels(name, table.notation(name))
    counts = np.bincount(labels.codes[junk], minlength=len(labels.levels))
    common = np.argsort(-counts, kind="stable")[:MOST_WORDS]
    common = common[counts[common] >= RECURS]
    if np.count_nonzero(counts == 0) > MANY_NUMBERS:
        junk = junk & ~np.isin(labels.codes, common[:FEW_WORDS])
    return sorted(labels.levels.take(common).to_pylist()) if _mostly(values, junk) else None


def _mostly(values: Array, junk: Array) -> bool:
    good, bad = np.count_nonzero(~np.isnan(values)), np.count_nonzero(junk)
    return bool(good > 0 and (good >= MOSTLY * (good + bad) or bad == 1 < good))


def _has_leading_zeros(cells: pa.ChunkedArray) -> bool:
    codes = pc.unique(cells.filter(pc.starts_with(cells, "0")))
    return bool(pc.any(pc.match_substring_regex(codes, r"^0\d{2,}$")).as_py())


def _category(table: Table, name: str, declared: bool) -> Column | str:
    labels = table.labels(name, table.notation(name))
    if not len(labels.levels):
        return "empty"
    blank = float(np.mean(labels.codes < 0))
    if not declared and is_prose(labels):
        return Column(name, "text", blank=blank)
    if not declared and len(labels.levels) >= 10:
        counts = np.bincount(labels.codes + 1)[1:]
        if (counts == 1).sum() > 0.8 * counts.sum():
            return "an id or a name"
    levels = labels.levels.to_pylist()
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels)
    levels.sort(key=lambda level: (float(level) if numeric else 0, level))
    return Column(name, "category", levels, blank=blank)
