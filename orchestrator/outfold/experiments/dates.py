"""The column of dates within which arms are compared."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.experiments.job import NONE
from outfold.tables.table import Table
from outfold_tasks.values import Array

USUAL_NAMES = ("date", "day", "week", "month", "hour", "period", "time", "timestamp")
PERIOD_WORDS = {"date", "day", "week", "month", "period"}
COUNTER_WORDS = {"test", "experiment", "event", "visit", "number", "no", "index", "id", "key", "of"}
CLOCK_WORDS = {"time", "timestamp", "ts", "at", "date", "datetime", "epoch"}
# Comparing within a date that the arm can change would hide its effect, or invent one.
OUTCOME = re.compile(r"last|latest|\bend|conver|purchas|order|paid|churn|cancel|updat|birth|dob")
ISO_MOMENT, TIME_OF_DAY = r"^\d{4}-\d\d-\d\d[ T]\d", r"[ T]\d\d?:\d\d.*$"
HEAD_ROWS = 200
MAX_UNDATED_SHARE = 0.02
MIN_ROWS_A_DATE = 10  # for a column with an unusual name
SECONDS_A_DAY, MIN_EPOCH_SECONDS = 86_400, 3e8


@dataclass(frozen=True)
class Periods:
    column: str
    codes: Array  # [row] places in `labels`
    labels: list[str]
    in_order: bool = True  # if not, they are as the file first has them

    @property
    def note(self) -> str:
        return (
            f"Arms are compared within each date of {self.column!r}: {len(self.labels):,} in all. "
            "--date names another column, or none."
        )


def read_periods(
    table: Table, wanted: str | None, used: set[str], notes: list[str], whole_days: bool
) -> Periods | None:
    """The column that `--date` names, or else one that looks like the date of each row."""
    if wanted and (wanted.casefold() != NONE or table.lookup(wanted)):
        name = table.find(wanted, "--date")
        periods = _periods(table, name, whole_days)
        if (undated := periods.codes < 0).any():
            raise table.gaps(name, "date", np.flatnonzero(undated), "a date")
        return periods
    if wanted:
        return None
    usual = [name for name in map(table.lookup, USUAL_NAMES) if name]
    for name in dict.fromkeys([*usual, *table.columns]):
        if name in used or OUTCOME.search(" ".join(words_in(name))):
            continue
        if not (looks_dated(table, name) or (name in usual and not whole_days)):
            continue
        periods = _periods(table, name, whole_days)
        undated = periods.codes < 0
        if undated.mean() > MAX_UNDATED_SHARE:
            notes.append(f"{name!r} is not used, as {undated.sum():,} rows have no date in it.")
        elif name in usual or not whole_days or len(table) >= MIN_ROWS_A_DATE * len(periods.labels):
            return _with_undated(periods, undated) if undated.any() else periods
    return None


def words_in(name: str) -> list[str]:
    """`userId` and `user_id` are both "user" and "id"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _with_undated(periods: Periods, undated: Array) -> Periods:
    """The few rows with no date are compared with each other."""
    codes = np.where(undated, len(periods.labels), periods.codes)
    return replace(periods, codes=codes, labels=[*periods.labels, "no date"])


def looks_dated(table: Table, name: str) -> bool:
    head, words = _alone(table, name, table.columns[name][:HEAD_ROWS]), set(words_in(name))
    numbers = head.likely_numbers(name).values
    if np.isfinite(numbers).mean() <= 0.5:
        is_named = len(words) == 1 and words <= PERIOD_WORDS  # it may hold Mon, or 2025-W03
        return is_named or bool(np.isfinite(head.dates(name, None).days).mean() > 0.5)
    if np.nanmedian(numbers) > MIN_EPOCH_SECONDS:
        return bool(words & CLOCK_WORDS)
    return (
        bool(words & PERIOD_WORDS) and words <= PERIOD_WORDS | COUNTER_WORDS
    )  # not clicks_per_day


def _periods(table: Table, name: str, whole_days: bool) -> Periods:
    """A row with no date has the code -1."""
    column = table.columns[name]
    if whole_days and pa.types.is_string(column.type):
        column = _without_times(column)
    table, head = _alone(table, name, column), _alone(table, name, column[:HEAD_ROWS])
    numbers = head.likely_numbers(name).values
    rows: Array | slice = slice(None)  # each row's place in `moments`
    if np.isfinite(numbers).mean() > 0.5:
        moments, size = table.likely_numbers(name).values, np.nanmedian(numbers)
        is_calendar = bool(size > MIN_EPOCH_SECONDS)
        if is_calendar:  # seconds since 1970, or thousandths of them, and so on
            unit = 1000 ** np.floor(np.log(size / MIN_EPOCH_SECONDS) / np.log(1000))
            moments = moments / (unit * SECONDS_A_DAY)
    elif np.isfinite(head.dates(name, None).days).mean() > 0.5:
        if pa.types.is_string(column.type):  # from here on, each distinct text stands for its rows
            written = table.written(name)
            table, rows = _alone(table, name, pa.chunked_array([written.levels])), written.codes
        # If day and month could be swapped, either reading puts the same rows together.
        moments, is_calendar = table.dates(name, None).local, True
    else:
        labels = table.labels(name)
        return Periods(name, labels.codes, labels.levels.to_pylist(), in_order=False)
    moments = np.floor(moments) if whole_days else moments
    encoded = pc.dictionary_encode(pa.array(moments, from_pandas=True))
    distinct = encoded.dictionary.to_numpy()
    places = np.append(distinct.argsort().argsort(), -1).astype(np.int32)
    codes = places[encoded.indices.fill_null(-1).to_numpy()][rows]
    return Periods(name, codes, [_label(moment, is_calendar) for moment in np.sort(distinct)])


def _without_times(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Millions of distinct moments become a few dates, each of which is then parsed once."""
    if pc.all(pc.match_substring_regex(column[:HEAD_ROWS], ISO_MOMENT)).as_py():
        return pc.utf8_slice_codeunits(column, 0, 10)
    if pc.any(pc.match_substring_regex(column[:HEAD_ROWS], TIME_OF_DAY)).as_py():
        return pc.replace_substring_regex(column, TIME_OF_DAY, "")
    return column


def _alone(table: Table, name: str, column: pa.ChunkedArray) -> Table:
    lines = table.lines[: len(column)]
    return Table(table.name, {name: column}, lines, table.options, separator=table.separator)


def _label(moment: float, is_calendar: bool) -> str:
    if not is_calendar:
        return f"{moment:.10g}"
    text = str(np.datetime64(round(moment * 24 * 60), "m"))
    return text.removesuffix("T00:00").replace("T", " ")
