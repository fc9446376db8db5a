"""Columns to features. Their kinds are learned from the training table, and bind every later one."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.files.dates import Dates
from outfold.files.labels import Labels
from outfold.files.table import Table, loosely
from outfold_tasks.errors import InputError, some
from outfold_tasks.values import Array

# A column is numbers, or dates, if this share of its filled cells are.
MOSTLY = 0.8
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|idx|index|key|no|nr|number|rownames|row))|.*[a-z](Id|ID)")
DATE_NAME = re.compile(r"(?i:(^|[\W_])date|date($|[\W_])|datum)|Date")
DATE_PARTS = ("day", "month", "weekday", "day of month", "day of year", "hour")
DATES_COMPARED = 4


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "category", "date"]
    levels: list[str] = field(default_factory=list)  # sorted
    order: str | None = None  # of day and month
    parts: list[str] = field(default_factory=list)  # those of a date that vary


@dataclass(frozen=True)
class Features:
    matrix: Array  # float32; a category is its level's rank
    levels: list[int]
    sources: list[str]  # the column behind each feature


def learn_columns(
    table: Table, reserved: set[str], categorical: set[str], order: str | None, notes: list[str]
) -> list[Column]:
    names = [name for name in table.columns if name not in reserved]
    # One column that shows the order of day and month settles it for the others.
    text = [name for name in names if name not in categorical and _could_be_dates(table, name)]
    shown = {table.dates(name, None).order for name in text} - {None}
    order = order or (shown.pop() if len(shown) == 1 else None)

    columns, unused = [], []
    for name in names:
        if name in categorical:
            found = _category(table, name, declared=True)
        elif name in text and _mostly((dates := read_dates(table, name, order)).days, dates.junk):
            parts = [part for part, values in _date_parts(dates.days).items() if _varies(values)]
            found = Column(name, "date", order=dates.order, parts=parts or ["day"])
        else:
            found = _number(table, name) or _category(table, name, declared=False)
        if isinstance(found, Column):
            columns.append(found)
        else:
            unused.append(f"{name} ({found})")
    kinds = Counter(column.kind for column in columns)
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    notes.append(f"Read {table.name}: {len(table):,} rows; feature columns: {counts or 'none'}.")
    if unused:
        notes.append(f"Not used as features: {some(unused, 10)}.")
    return columns


def build(table: Table, columns: list[Column], order: str | None, notes: list[str]) -> Features:
    names = [table.find(column.name, "a feature of the model") for column in columns]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{table.name} has one column {twice[0]!r} for two features. Add the other."
        )
    dated = [i for i, column in enumerate(columns) if column.kind == "date"]
    dated.sort(key=lambda i: loosely(columns[i].name))
    pairs = list(combinations(dated[:DATES_COMPARED], 2))
    sources = [i for i, c in enumerate(columns) for _ in c.parts or [c.name]] + [
        b for _, b in pairs
    ]
    # Filled a column at a time, which is fast only if columns are contiguous.
    matrix = np.empty((len(sources), len(table)), np.float32)
    days, unread, unseen = {}, {}, {}

    def fill(i: int) -> None:
        column, name, at = columns[i], names[i], sources.index(i)
        if column.kind == "category":
            labels = table.labels(name)
            matrix[at] = _ranks(labels, column.levels)
            unseen[i] = int((np.isnan(matrix[at]) & (labels.codes >= 0)).sum())
        elif column.kind == "number":
            numbers = table.numbers(name)
            matrix[at] = numbers.values.clip(-1e30, 1e30)
            unread[i] = _checked_junk(table, column, name, numbers.values, numbers.junk)
        else:
            dates = read_dates(table, name, order or column.order)
            days[i], parts = dates.days, _date_parts(dates.days)
            matrix[at : at + len(column.parts)] = [parts[part] for part in column.parts]
            unread[i] = _checked_junk(table, column, name, dates.days, dates.junk)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill, [i for i in range(len(columns)) if i not in dated]))
    for i in dated:  # pandas' date parsing is not for threads
        fill(i)
    for at, (a, b) in enumerate(pairs, len(sources) - len(pairs)):
        matrix[at] = days[b] - days[a]

    if odd := [text for _, text in sorted(unread.items()) if text]:
        notes.append(f"Treated as missing: {some(odd)}.")
    if new := [f"{count:,} in {names[i]}" for i, count in sorted(unseen.items()) if count]:
        total = sum(unseen.values())
        notes.append(
            f"{table.name} has {total:,} unseen categories, treated as missing: {some(new)}."
        )
    levels = [len(columns[i].levels) for i in sources]
    return Features(_transposed(matrix), levels, [columns[i].name for i in sources])


def read_dates(table: Table, name: str, order: str | None) -> Dates:
    dates = table.dates(name, order)
    if dates.ambiguous and _mostly(dates.days, dates.junk):
        remedy = (
            "It mixes both orders; write"
            if order
            else "Say which with --dates dmy or --dates mdy, or write"
        )
        raise InputError(
            f"In column {name!r} of {table.name}, {dates.ambiguous!r} could have the day or the "
            f"month first. {remedy} the dates as 2024-01-31."
        )
    return dates


def _could_be_dates(table: Table, name: str) -> bool:
    if not len(junk := np.flatnonzero(table.numbers(name).junk)):
        # 45322 and 20240131 are dates only in a column that is called one.
        return bool(DATE_NAME.search(name)) and not table.dates(name, None).junk.any()
    sample = pa.array([table.cell(name, row) for row in junk[:: 1 + len(junk) // 12]])
    return bool(np.mean(pc.match_substring_regex(sample, r"\d\D+\d|[A-Za-z]{3}\D?\d\d")) > 0.5)


def _mostly(values: Array, junk: Array) -> bool:
    good, bad = np.count_nonzero(~np.isnan(values)), np.count_nonzero(junk)
    return bool(good > 0 and (good >= MOSTLY * (good + bad) or bad == 1 < good))


def _varies(values: Array) -> bool:
    return bool(np.nanmin(values) < np.nanmax(values))


def _number(table: Table, name: str) -> Column | str | None:
    """The column, why it is not used, or None if it is not numbers."""
    numbers, cells = table.numbers(name), table.columns[name]
    if not _mostly(numbers.values, numbers.junk):
        return None
    values = numbers.values
    if numbers.junk.sum() > max(2, len(values) / 100) and len(table.labels(name).levels) <= 12:
        return None  # a few codes, such as 2, 3, 4 and "5 or more"
    if not (values[:1000] % 1 > 0).any():
        if ID_NAME.fullmatch(name) and len(np.unique(values)) == len(values):
            return "an id"
        if pa.types.is_string(cells.type) and _has_leading_zeros(cells):
            return None  # a code, such as a postcode
    return Column(name, "number")


def _has_leading_zeros(cells: pa.ChunkedArray) -> bool:
    codes = pc.unique(cells.filter(pc.starts_with(cells, "0")))
    return bool(pc.any(pc.match_substring_regex(codes, r"^0\d{2,}$")).as_py())


def _category(table: Table, name: str, declared: bool) -> Column | str:
    labels = table.labels(name)
    if not len(labels.levels):
        return "empty"
    if not declared and len(labels.levels) >= 10:
        counts = np.bincount(labels.codes + 1)[1:]
        if (counts == 1).sum() > 0.8 * counts.sum():
            return "an id or free text"
    levels = labels.levels.to_pylist()
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels)
    return Column(name, "category", sorted(levels, key=lambda v: (float(v) if numeric else 0, v)))


def _ranks(labels: Labels, levels: list[str]) -> Array:
    found = pc.index_in(labels.levels, pa.array(levels, pa.string())).to_numpy(zero_copy_only=False)
    return np.append(found, np.nan).astype(np.float32)[labels.codes]


def _checked_junk(table: Table, column: Column, name: str, values: Array, junk: Array) -> str:
    """Words for the cells that could not be read; an error if that is most of them."""
    if not len(junk := np.flatnonzero(junk)):
        marked = table.numbers(name).marked_missing
        return f"{marked:,} in {name}" if marked else ""
    example = f"{table.cell(name, junk[0])!r} in {table.where(junk[:1])}"
    if len(junk) > np.count_nonzero(~np.isnan(values)):
        raise InputError(
            f"Column {name!r} held {column.kind}s in training, but has {example}. "
            "Write it as in the training table."
        )
    return f"{len(junk):,} in {name} (such as {example})"


def _date_parts(days: Array) -> dict[str, Array]:
    day = np.floor(np.nan_to_num(days)).astype("datetime64[D]")
    month, year = day.astype("datetime64[M]"), day.astype("datetime64[Y]")
    parts = days, month - year, np.floor(days + 3) % 7, day - month, day - year, days % 1 * 24
    return {
        name: np.where(np.isnan(days), np.nan, values.astype(float).round(6))
        for name, values in zip(DATE_PARTS, parts, strict=True)
    }


def _transposed(matrix: Array) -> Array:
    rows = np.empty(matrix.shape[::-1], matrix.dtype)
    for at in range(0, len(rows), 1024):  # in blocks that fit the processor's cache
        rows[at : at + 1024] = matrix[:, at : at + 1024].T
    return rows
