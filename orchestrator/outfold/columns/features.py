"""From a table's columns to the matrix that models learn from and predict."""

import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.columns.kinds import Column, date_parts, read_dates
from outfold.columns.texts import bag_of
from outfold.tables.labels import Labels, normalised
from outfold.tables.table import Table, loosely
from outfold_tasks.errors import InputError, some
from outfold_tasks.features.rows import Bag, FeatureRows
from outfold_tasks.values import Array

DATES_COMPARED = 4
# Fewer unreadable cells than this are missing values, so that a row alone is as it is in a batch.
FEWEST_REFUSED = 10
LARGEST = 1e30


@dataclass(frozen=True)
class Features:
    matrix: Array  # [row, feature], float32; a category is its level's rank
    levels: list[int]  # each feature's number of levels; 0 for a number
    sources: list[str]  # the column behind each feature; a column's own value comes first
    texts: list[Bag]

    @property
    def rows(self) -> FeatureRows:
        return FeatureRows(self.matrix, self.texts)

    @property
    def lengths(self) -> list[int]:
        """The features that count a text's words."""
        return [bag.feature for bag in self.texts]


@dataclass
class Oddities:
    """Cells that became missing values, by column. They add up over the pieces of a long file."""

    source: str = ""
    marked: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # of those unread

    def notes(self) -> list[str]:
        marked, unseen = (
            [f"{n:,} in {name}" for name, n in own.items() if n]
            for own in (self.marked, self.unseen)
        )
        unread = [
            f"{n:,} in {name} (such as {self.examples[name]})"
            for name, n in self.unread.items()
            if n
        ]
        total = self.unseen.total()
        categories = "category" if total == 1 else "categories"
        notes = {
            "Treated as missing": marked,
            "Warning: could not read, and treated as missing": unread,
            f"{self.source} has {total:,} unseen {categories}, treated as missing": unseen,
        }
        return [f"{start}: {some(found)}." for start, found in notes.items() if found]


@dataclass(frozen=True)
class Layout:
    """Where each column's features stand."""

    starts: list[int]  # [column], and then the first of the `pairs`
    pairs: list[tuple[int, int]]  # of dates, whose difference is a feature
    levels: list[int]  # [feature]
    sources: list[str]

    @classmethod
    def of(cls, columns: list[Column]) -> "Layout":
        dated = (i for i, column in enumerate(columns) if column.kind == "date" and column.compared)
        pairs = list(
            combinations(sorted(dated, key=lambda i: loosely(columns[i].name))[:DATES_COMPARED], 2)
        )
        features = [(column.name, levels) for column in columns for levels in _levels_of(column)]
        features += [(columns[later].name, 0) for _, later in pairs]
        starts = np.cumsum([0, *(len(_levels_of(column)) for column in columns)]).tolist()
        return cls(
            starts, pairs, [levels for _, levels in features], [name for name, _ in features]
        )


def build(table: Table, columns: list[Column], oddities: Oddities) -> Features:
    names = _names_in(table, [column.name for column in columns])
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{table.name} has one column {twice[0]!r} for two features. Add the other."
        )
    dated = [i for i, column in enumerate(columns) if column.kind == "date"]
    layout = Layout.of(columns)
    starts, oddities.source = layout.starts, table.name
    for counts in (oddities.marked, oddities.unread, oddities.unseen):  # in the columns' order
        counts.update(dict.fromkeys(names, 0))
    # Filled a column at a time, which is fast only if columns are contiguous.
    matrix = np.empty((len(layout.levels), len(table)), np.float32)
    days, bags = {}, {}

    def fill(i: int) -> None:
        column, name, own = columns[i], names[i], matrix[starts[i] : starts[i + 1]]
        if column.kind == "text":
            bags[i], own[0] = bag_of(table.labels(name, column.notation), int(starts[i]))
            return
        if column.kind == "category":
            labels = table.labels(name, column.notation)
            own[0] = _ranks(labels, column.levels)
            oddities.unseen[name] += int((np.isnan(own[0]) & (labels.codes >= 0)).sum())
            return
        if column.kind == "number":
            numbers = table.numbers(name, column.notation)
            values, junk = numbers.values, numbers.junk
            oddities.marked[name] += numbers.marked_missing
            own[0] = rescaled(values, column)
        else:
            dates = read_dates(table, name, column.order)
            values, junk, days[i] = dates.days, dates.junk, dates.days
            own[: len(column.parts)] = date_features(values, column)
        if column.words:
            word = _ranks(table.labels(name, column.notation), column.words)
            own[-1], junk = np.nan_to_num(word + 1), junk & np.isnan(word)
        if example := _example_of_junk(table, column, name, values, junk):
            oddities.unread[name] += int(junk.sum())
            oddities.examples.setdefault(name, example)

    # Threads that parse dates swap the warning filters, and may put back each other's.
    with warnings.catch_warnings(), ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill, [i for i in range(len(columns)) if i not in dated]))
    for i in dated:  # pandas' date parsing is not for threads
        fill(i)
    for at, (a, b) in enumerate(layout.pairs, starts[-1]):
        matrix[at] = days[b] - days[a]
    return Features(
        _transposed(matrix), layout.levels, layout.sources, [bags[i] for i in sorted(bags)]
    )


def build_noting(table: Table, columns: list[Column], notes: list[str]) -> Features:
    features = build(table, columns, oddities := Oddities())
    notes += oddities.notes()
    return features


def date_features(days: Array, column: Column) -> list[Array]:
    parts = date_parts(days)
    if column.origin:
        parts["day"] = rescaled(days, column)
    return [parts[part] for part in column.parts]


def _names_in(table: Table, wanted: list[str]) -> list[str]:
    """Those that it lacks are refused together: they are often outcomes, which should not be features."""
    found = {name: table.lookup(name) for name in wanted}
    if not (absent := [name for name, own in found.items() if own is None]):
        return [table.find(own, "a feature of the model") for own in found.values() if own]
    unused = table.columns.keys() - found.values()
    spare = [name for name in table.columns if name in unused]
    hint = f" Its other columns are {some(map(repr, spare), 12)}." if spare else ""
    raise InputError(
        f"{table.name} has no column {some(map(repr, absent), 12)}, which training used.{hint} Add or "
        "rename what is missing. If it is not known when you predict, train with --drop for it."
    )


def _levels_of(column: Column) -> list[int]:
    """For each of its features. The last says which word, if any, stands for the number."""
    own = [len(column.levels)] * max(1, len(column.parts))
    return [*own, 1 + len(column.words)] if column.words else own


def rescaled(values: Array, column: Column) -> Array:
    if (column.origin, column.unit) != (0, 1):
        with np.errstate(over="ignore"):
            values = (values - column.origin) / column.unit
    return values.clip(-LARGEST, LARGEST)


def _ranks(labels: Labels, levels: list[str]) -> Array:
    known = normalised(pa.array(levels, pa.string()))
    found = pc.index_in(labels.levels, known).to_numpy(zero_copy_only=False)
    return np.append(found, np.nan).astype(np.float32)[labels.codes]


def _example_of_junk(table: Table, column: Column, name: str, values: Array, junk: Array) -> str:
    """A cell that could not be read; an error if they are most of a long column."""
    if not len(junk := np.flatnonzero(junk)):
        return ""
    example = f"{table.cell(name, junk[0])!r} in {table.where(junk[:1])}"
    if len(junk) >= FEWEST_REFUSED and len(junk) > np.count_nonzero(~np.isnan(values)):
        raise InputError(
            f"Column {name!r} held {column.kind}s in training, but has {example}. "
            "Write it as in the training table."
        )
    return example


def _transposed(matrix: Array) -> Array:
    rows = np.empty(matrix.shape[::-1], matrix.dtype)
    for at in range(0, len(rows), 1024):  # in blocks that fit the processor's cache
        rows[at : at + 1024] = matrix[:, at : at + 1024].T
    return rows
