"""What each column is, and how it is read. Training decides, and that binds every later table."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.columns.measures import Measure, learn_measure, read_measured
from outfold.columns.texts import is_prose
from outfold.columns.times import has_fraction, learn_clock, on_clock
from outfold.notes import WARNING
from outfold.tables.dates import Dates
from outfold.tables.durations import time_text
from outfold.tables.labels import Labels
from outfold.tables.options import Order
from outfold.tables.spellings import labels_without_strays
from outfold.tables.table import Notation, Table
from outfold.tables.zones import Clock
from outfold_tasks.blocks import in_blocks
from outfold_tasks.errors import InputError, some
from outfold_tasks.scaling import single_precision_scale
from outfold_tasks.values import Array, count_distinct

# A column is numbers, or dates, if this share of its filled cells are.
MOSTLY = 0.8
# A word among numbers, such as 45+, is information once it is in this many rows.
RECURS, MOST_WORDS = 3, 24
# Up to this many words may fill any share of a column that has many different numbers.
FEW_WORDS, MANY_NUMBERS = 5, 12
MAX_CODES = 100  # in a column of labels that look like numbers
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
    measure: Measure | None = None  # of numbers with a unit, times of day and durations
    clock: Clock | None = None  # of a date; None in a model of format 2
    clusters: bool = False  # of a text: see `bag_of`
    # Of a category: the level of each training cell that was written otherwise, such as " TRUE".
    spellings: dict[str, str] = field(default_factory=dict)

    def text_of(self, value: float) -> str:
        """A number, or a date's count of days, as the user knows it."""
        if self.kind == "date":
            return str(np.datetime64(int(np.floor(value)), "D"))
        if self.measure and self.measure.is_time:
            return time_text(value)
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"

    @property
    def range_text(self) -> str:
        return " to ".join(self.text_of(end) for end in (self.low, self.high) if end is not None)


def learn_columns(
    table: Table, reserved: set[str], categorical: set[str], texts: set[str], notes: list[str]
) -> list[Column]:
    names = [name for name in table.columns if name not in reserved]
    undeclared = [name for name in names if name not in categorical | texts]
    maybe_dates = [name for name in undeclared if could_be_dates(table.for_column(name), name)]
    # One column that shows the order of day and month settles it for those that do not.
    orders = {name: table.dates(name, None).order for name in maybe_dates}
    shown = set(orders.values()) - {None}
    shared = shown.pop() if len(shown) == 1 else None

    def learn(table: Table, name: str) -> Column | str:
        found: Column | str | None = _text(table, name) if name in texts else None
        if name in maybe_dates:
            found = _date(table, name, orders[name] or shared)
        if name not in categorical:
            found = found or _number(table, name)
        found = found or _category(table, name, declared=name in categorical)
        if isinstance(found, Column):
            return replace(found, notation=found.notation or table.notation(name))
        return f"{name} ({found})"

    undated = [name for name in names if name not in maybe_dates]  # pandas parses on one thread
    by_name = dict(zip(undated, table.each(learn, undated), strict=True))
    learned = [by_name.get(name) or learn(table.for_column(name), name) for name in names]
    columns = [found for found in learned if isinstance(found, Column)]
    unused = [found for found in learned if isinstance(found, str)]
    kinds = Counter(column.kind for column in columns)
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    notes.append(f"Read {table.name}: {len(table):,} rows; feature columns: {counts or 'none'}.")
    if unused:
        notes.append(f"Not used as features: {some(unused, 10)}.")
    if worded := [f"{some(map(repr, c.words), 3)} in {c.name}" for c in columns if c.words]:
        notes.append(f"Words among numbers or dates, kept as categories: {some(worded)}.")
    notes += _notes_on_meaning(columns)
    return columns


def _notes_on_meaning(columns: list[Column]) -> list[str]:
    measures = [(column.name, column.measure) for column in columns if column.measure]
    notes = {
        "Read as numbers": [f"{name} ({m})" for name, m in measures if not m.is_mixed],
        f"{WARNING}mixed units are not converted, so the models get each number and its unit. "
        "One unit would serve them better": [f"{name} ({m})" for name, m in measures if m.is_mixed],
        "Read in UTC, as the offsets are of several zones. For local hours, remove the offsets": [
            column.name for column in columns if column.clock and column.clock.mixed
        ],
    }
    return [f"{start}: {some(items, 10)}." for start, items in notes.items() if items]


def read_times(table: Table, name: str, order: Order | None = None) -> Array:
    """Numbers that put the rows in order of time, from any kind of column; NaN where there is none."""
    times = table.numbers(name).values
    if np.isnan(times).mean() <= 0.5:
        return times
    dates = read_dates(table, name, order)
    readings = [times, on_clock(table, name, dates, learn_clock(dates)).utc]
    if (measure := learn_measure(table, name)) and not measure.is_mixed:
        readings.append(read_measured(table, name, measure).numbers.values)
    return min(readings, key=lambda values: np.isnan(values).sum())


def read_dates(table: Table, name: str, order: Order | None, with_zones: bool = True) -> Dates:
    """`order` is what training showed. The user's option comes before it."""
    order = table.options.dates or order
    dates = table.dates(name, order, with_zones)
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


def could_be_dates(table: Table, name: str) -> bool:
    if table.has_only_numbers(name) or not len(
        junk := np.flatnonzero(table.likely_numbers(name).junk)
    ):
        # 45322 and 20240131 are dates only in a column that is called one.
        return bool(DATE_NAME.search(name)) and not table.dates(name, None).junk.any()
    sample = pc.unique(pa.array(table.cells(name, junk[:: 1 + len(junk) // 24])))
    return bool(np.mean(pc.match_substring_regex(sample, r"\d\D+\d|[A-Za-z]{3}\D?\d\d")) > 0.5)


def _date(table: Table, name: str, order: Order | None) -> Column | None:
    dates = read_dates(table, name, order)
    if (words := _words_among(table, name, dates.days, dates.junk)) is None:
        return None
    clock = learn_clock(dates)
    days = on_clock(table, name, dates, clock).local
    distinct = pc.unique(pa.array(days)).to_numpy()
    parts = [part for part, v in date_parts(distinct).items() if np.nanmin(v) < np.nanmax(v)]
    whole_days = not has_fraction(distinct).any()  # single precision holds those exactly
    origin, unit = (0.0, 1.0) if whole_days else single_precision_scale(days)
    order = dates.order or table.options.dates
    column = Column(
        name, "date", [], order, parts or ["day"], words=words, origin=origin, unit=unit
    )
    return _with_range(replace(column, clock=clock), days, dates.junk)


def _number(table: Table, name: str) -> Column | str | None:
    """The column, why it is not used, or None if it is not numbers."""
    likely, notation = table.likely_numbers(name), None
    if measure := learn_measure(table, name):
        measured = read_measured(table, name, measure)
        likely, notation = measured.numbers, measured.notation
    if (words := _words_among(table, name, likely.values, likely.junk)) is None:
        return None
    values = likely.values if measure else table.numbers(name).values
    many_words = np.count_nonzero(likely.junk) > max(2, len(values) / 100)
    is_mixed = measure and measure.is_mixed
    if (many_words or is_mixed) and len(table.labels(name).levels) <= MANY_NUMBERS:
        return None  # a few codes, such as 2, 3, 4 and "5 or more"
    if not (values[:1000] % 1 > 0).any():
        if ID_NAME.fullmatch(name) and count_distinct(values) == len(values):
            return "an id"
        if table.is_text(name) and _has_leading_zeros(table.irregular(name)):
            return None  # a code, such as a postcode
    if not measure and _only_look_like_numbers(table, name, values):
        return None
    origin, unit = single_precision_scale(values)
    column = Column(
        name, "number", notation=notation, words=words, origin=origin, unit=unit, measure=measure
    )
    return _with_range(column, values, likely.junk)


def _only_look_like_numbers(table: Table, name: str, values: Array) -> bool:
    """Whether it has labels such as 1.1 and 1.10, which as numbers would be one."""
    if not table.is_text(name):
        return False
    spellings = len(pc.unique(table.held[name].slice(0, 1000)))
    if spellings > MAX_CODES or spellings <= count_distinct(values[:1000]):
        return False
    labels = labels_without_strays(table, name, [])
    if len(labels.levels) > MAX_CODES:
        return False
    numbers = np.full(len(labels.levels) + 1, np.nan)  # the last is for blank cells
    numbers[labels.codes] = values
    has_twin = (numbers[:-1] == numbers[:-1, None]).sum(1) > 1
    if not has_twin.any():
        return False
    # Where 9.5 and 9.50 come from two sources, the other short spellings have twins too.
    lengths = np.asarray(pc.utf8_length(labels.levels))
    short = lengths == lengths[has_twin].min()
    return len(lengths) <= MANY_NUMBERS or bool(has_twin[short].mean() < 0.5)


def _with_range(column: Column, values: Array, junk: Array) -> Column:
    blocks = (values[rows] for rows in in_blocks(len(values)))
    gaps, lows, highs = np.transpose(
        [(np.count_nonzero(np.isnan(b)), np.fmin.reduce(b), np.fmax.reduce(b)) for b in blocks]
    )
    blank = float(gaps.sum() - np.count_nonzero(junk)) / len(values)
    low, high = float(np.fmin.reduce(lows)), float(np.fmax.reduce(highs))
    return replace(column, low=low, high=high, blank=blank)


def _words_among(table: Table, name: str, values: Array, junk: Array) -> list[str] | None:
    """The words that recur among the values; None if words are what the column holds."""
    if np.isnan(values[0]) and np.isnan(values).all():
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
    return any(re.fullmatch(r"0[0-9]{2,}", code.as_py()) for code in codes)


def _category(table: Table, name: str, declared: bool) -> Column | str:
    labels = table.labels(name, table.notation(name))
    if not len(labels.levels):
        return "empty"
    if not declared and is_prose(labels):
        return _text(table, name)
    if not declared and len(labels.levels) >= 10:
        counts = np.bincount(labels.codes + 1)[1:]
        if (counts == 1).sum() > 0.8 * counts.sum():
            return "an id or a name"
    levels = labels.levels.to_pylist()
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels)
    levels.sort(key=lambda level: (float(level) if numeric else 0, level))
    blank, spellings = float(np.mean(labels.codes < 0)), _spellings(table.written(name), labels)
    return Column(name, "category", levels, blank=blank, spellings=spellings)


def _spellings(written: Labels, labels: Labels) -> dict[str, str]:
    codes = np.full(len(written.levels), -1)
    codes[written.codes] = labels.codes
    cells, levels = written.levels.to_pylist(), labels.levels.to_pylist()
    pairs = zip(cells, codes.tolist(), strict=True)
    return dict(sorted((c, levels[code]) for c, code in pairs if code >= 0 and c != levels[code]))


def _text(table: Table, name: str) -> Column:
    return Column(name, "text", blank=float(np.mean(table.labels(name).codes < 0)), clusters=True)
