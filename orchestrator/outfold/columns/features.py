"""From a table's columns to the matrix that models learn from and predict."""

import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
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


def build(table: Table, columns: list[Column], notes: list[str]) -> Features:
    names = [table.find(column.name, "a feature of the model") for column in columns]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{table.name} has one column {twice[0]!r} for two features. Add the other."
        )
    dated = [i for i, column in enumerate(columns) if column.kind == "date"]
    compared = sorted(
        (i for i in dated if columns[i].compared), key=lambda i: loosely(columns[i].name)
    )
    pairs = list(combinations(compared[:DATES_COMPARED], 2))
    layout = [(i, levels) for i, column in enumerate(columns) for levels in _levels_of(column)]
    layout += [(later, 0) for _, later in pairs]
    starts = np.cumsum([0, *(len(_levels_of(column)) for column in columns)])
    # Filled a column at a time, which is fast only if columns are contiguous.
    matrix = np.empty((len(layout), len(table)), np.float32)
    days, unread, marked, unseen, bags = {}, {}, {}, {}, {}

    def fill(i: int) -> None:
        column, name, own = columns[i], names[i], matrix[starts[i] : starts[i + 1]]
        if column.kind == "text":
            bags[i], own[0] = bag_of(table.labels(name, column.notation), int(starts[i]))
            return
        if column.kind == "category":
            labels = table.labels(name, column.notation)
            own[0] = _ranks(labels, column.levels)
            unseen[i] = int((np.isnan(own[0]) & (labels.codes >= 0)).sum())
            return
        if column.kind == "number":
            numbers = table.numbers(name, column.notation)
            values, junk, marked[i] = numbers.values, numbers.junk, numbers.marked_missing
            own[0] = _rescaled(values, column)
        else:
            dates = read_dates(table, name, column.order)
            values, junk, days[i] = dates.days, dates.junk, dates.days
            parts = date_parts(values)
            if column.origin:
                parts["day"] = _rescaled(values, column)
            own[: len(column.parts)] = [parts[part] for part in column.parts]
        if column.words:
            word = _ranks(table.labels(name, column.notation), column.words)
            own[-1], junk = np.nan_to_num(word + 1), junk & np.isnan(word)
        unread[i] = _describe_junk(table, column, name, values, junk)

    # Threads that parse dates swap the warning filters, and may put back each other's.
    with warnings.catch_warnings(), ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill, [i for i in range(len(columns)) if i not in dated]))
    for i in dated:  # pandas' date parsing is not for threads
        fill(i)
    for at, (a, b) in enumerate(pairs, starts[-1]):
        matrix[at] = days[b] - days[a]

    if found := [f"{count:,} in {names[i]}" for i, count in sorted(marked.items()) if count]:
        notes.append(f"Treated as missing: {some(found)}.")
    if found := [text for _, text in sorted(unread.items()) if text]:
        notes.append(f"Warning: could not read, and treated as missing: {some(found)}.")
    if found := [f"{count:,} in {names[i]}" for i, count in sorted(unseen.items()) if count]:
        total = sum(unseen.values())
        notes.append(
            f"{table.name} has {total:,} unseen categories, treated as missing: {some(found)}."
        )
    return Features(
        _transposed(matrix),
        [levels for _, levels in layout],
        [columns[i].name for i, _ in layout],
        [bags[i] for i in sorted(bags)],
    )


def _levels_of(column: Column) -> list[int]:
    """For each of its features. The last says which word, if any, stands for the number."""
    own = [len(column.levels)] * max(1, len(column.parts))
    return [*own, 1 + len(column.words)] if column.words else own


def _rescaled(values: Array, column: Column) -> Array:
    if (column.origin, column.unit) != (0, 1):
        with np.errstate(over="ignore"):
            values = (values - column.origin) / column.unit
    return values.clip(-LARGEST, LARGEST)


def _ranks(labels: Labels, levels: list[str]) -> Array:
    known = normalised(pa.array(levels, pa.string()))
    found = pc.index_in(labels.levels, known).to_numpy(zero_copy_only=False)
    return np.append(found, np.nan).astype(np.float32)[labels.codes]


def _describe_junk(table: Table, column: Column, name: str, values: Array, junk: Array) -> str:
    """Words for the cells that could not be read; an error if that is most of a long column."""
    if not len(junk := np.flatnonzero(junk)):
        return ""
    example = f"{table.cell(name, junk[0])!r} in {table.where(junk[:1])}"
    if len(junk) >= FEWEST_REFUSED and len(junk) > np.count_nonzero(~np.isnan(values)):
        raise InputError(
            f"Column {name!r} held {column.kind}s in training, but has {example}. "
            "Write it as in the training table."
        )
    return f"{len(junk):,} in {name} (such as {example})"


def _transposed(matrix: Array) -> Array:
    rows = np.empty(matrix.shape[::-1], matrix.dtype)
    for at in range(0, len(rows), 1024):  # in blocks that fit the processor's cache
        rows[at : at + 1024] = matrix[:, at : at + 1024].T
    return rows
