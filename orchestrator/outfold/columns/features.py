"""From a table's columns to the matrix that models learn from and predict."""

import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.columns.kinds import Column, date_parts, read_dates
from outfold.columns.measures import read_measured
from outfold.columns.oddities import Oddities, Tally
from outfold.columns.texts import bag_of
from outfold.columns.times import on_clock
from outfold.tables.labels import Labels, normalised
from outfold.tables.numbers import Numbers
from outfold.tables.table import Table, loosely
from outfold_tasks.blocks import in_blocks
from outfold_tasks.errors import InputError, some
from outfold_tasks.features.rows import Bag, FeatureRows
from outfold_tasks.values import Array

DATES_COMPARED = 4
LARGEST = 1e30
GROUPS, MIN_GROUP_CELLS = 8, 25_000_000
CACHED_CELLS = 100_000  # that fit the processor's cache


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
    tallies = [
        oddities.tallies.setdefault(n, Tally(c)) for n, c in zip(names, columns, strict=True)
    ]
    matrix = np.empty((len(table), len(layout.levels)), np.float32)
    places, days, bags = {name: i for i, name in enumerate(names)}, {}, {}

    def fill(block: Array, first: int, table: Table, name: str) -> None:
        i = places[name]
        column, tally = columns[i], tallies[i]
        features = block[starts[i] - first : starts[i + 1] - first]
        tally.rows += len(table)
        if column.kind in ("text", "category"):
            labels = table.labels(name, column.notation)
            tally.blank += int(np.count_nonzero(labels.codes < 0))
            if column.kind == "text":
                bags[i], features[0] = bag_of(labels, int(starts[i]), column.clusters)
            else:
                features[0] = _ranks(labels, column.levels)
                tally.unseen += int(np.count_nonzero(np.isnan(features[0]) & (labels.codes >= 0)))
            return
        if column.kind == "number":
            numbers = _read_numbers(table, name, tally, features)
            values, junk = numbers.values, numbers.junk
            tally.marked += numbers.marked_missing
        else:
            dates = read_dates(table, name, column.order, with_zones=column.clock is not None)
            moments = on_clock(table, name, dates, column.clock)
            values, junk, days[i] = moments.local, dates.junk, moments.utc
            _fill_dates(features, values, column)
        for rows in in_blocks(len(table)):
            own = values[rows]
            tally.blank += int(np.count_nonzero(np.isnan(own)) - np.count_nonzero(junk[rows]))
            tally.count_outside(own)
            if column.kind == "number":
                features[0, rows] = rescaled(own, column)
        if column.words:
            word = _ranks(table.labels(name, column.notation), column.words)
            features[-1], junk = np.nan_to_num(word + 1), junk & np.isnan(word)
        if unread := int(np.count_nonzero(junk)):
            tally.unread += unread
            tally.example = tally.example or _example(table, name, junk)

    # A column is filled quickly only where it is contiguous, so a few at a time are, and then turned.
    for group in _groups(starts, len(table)):
        first, end = starts[group.start], starts[group.stop]
        fill_block = partial(fill, block := np.empty((end - first, len(table)), np.float32), first)
        # Threads that parse dates swap the warning filters, and may put back each other's.
        with warnings.catch_warnings():
            table.each(fill_block, [names[i] for i in group if i not in dated])
        for i in (i for i in group if i in dated):  # pandas' date parsing is not for threads
            fill_block(table, names[i])
        _transpose(block, matrix[:, first:end])
        del block, fill_block
    for at, (a, b) in enumerate(layout.pairs, starts[-1]):
        matrix[:, at] = days[b] - days[a]
    return Features(matrix, layout.levels, layout.sources, [bags[i] for i in sorted(bags)])


def build_noting(
    table: Table, columns: list[Column], notes: list[str], scored_shuffled: bool = False
) -> Features:
    features = build(table, columns, oddities := Oddities(scored_shuffled=scored_shuffled))
    notes += oddities.conclude()
    return features


def _fill_dates(features: Array, days: Array, column: Column) -> None:
    """Each distinct date is taken apart once."""
    for rows in in_blocks(len(days), 1 << 18):
        encoded = pc.dictionary_encode(pa.array(days[rows]))
        for at, part in enumerate(date_features(encoded.dictionary.to_numpy(), column)):
            features[at, rows] = part.astype(np.float32)[encoded.indices.to_numpy()]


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
    """For each of its features. After a number come its unit, if mixed, and the word in its place."""
    levels = [len(column.levels)] * max(1, len(column.parts))
    if column.measure and column.measure.is_mixed:
        levels.append(len(column.measure.units))
    return [*levels, 1 + len(column.words)] if column.words else levels


def _read_numbers(table: Table, name: str, tally: Tally, features: Array) -> Numbers:
    """Also fills the feature that says which unit each is in, if there is one."""
    column = tally.column
    if not column.measure:
        if name in table.durations and column.low is not None:
            raise InputError(
                f"Column {name!r} held plain numbers in training, but holds durations in "
                f"{table.name}. Convert them to numbers in the training table's unit."
            )
        return table.numbers(name, column.notation)
    measured = read_measured(table, name, column.measure, column.notation)
    if column.measure.is_mixed:
        features[1] = measured.unit
    other = measured.other_unit
    if column.words:
        other = other & np.isnan(_ranks(table.labels(name, column.notation), column.words))
    tally.other_unit += int(np.count_nonzero(other))
    tally.unit_example = tally.unit_example or _example(table, name, other)
    return measured.numbers


def rescaled(values: Array, column: Column) -> Array:
    if (column.origin, column.unit) != (0, 1):
        with np.errstate(over="ignore"):
            values = (values - column.origin) / column.unit
    return values.clip(-LARGEST, LARGEST)


def _ranks(labels: Labels, levels: list[str]) -> Array:
    known = normalised(pa.array(levels, pa.string()))
    found = pc.index_in(labels.levels, known).to_numpy(zero_copy_only=False)
    return np.append(found, np.nan).astype(np.float32)[labels.codes]


def _example(table: Table, name: str, marks: Array) -> str:
    """The first marked cell and its place, or "" if there is none."""
    rows = np.flatnonzero(marks)[:1]
    return f"{table.cell(name, rows[0])!r} in {table.where(rows)}" if len(rows) else ""


def _groups(starts: list[int], rows: int) -> Iterator[range]:
    """Runs of columns that are a small share of a large table, or all of a small one."""
    most, first = max(MIN_GROUP_CELLS // max(1, rows), starts[-1] // GROUPS), 0
    for end in range(1, len(starts)):
        if end == len(starts) - 1 or starts[end + 1] - starts[first] > most:
            yield range(first, end)
            first = end


def _transpose(block: Array, into: Array) -> None:
    def copy(rows: slice) -> None:
        into[rows] = block[:, rows].T

    parts = in_blocks(len(into), max(1024, CACHED_CELLS // len(block)))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list((pool.map if block.size > CACHED_CELLS else map)(copy, parts))
