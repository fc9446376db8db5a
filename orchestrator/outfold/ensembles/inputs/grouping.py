"""Rows grouped by the values of a column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.columns.kinds import could_be_dates
from outfold.tables.table import Table
from outfold_tasks.values import Array

MISSING, OTHERS = "missing", "all others"
MAX_LEVELS, MAX_NUMBERS, BANDS = 1000, 100, 10

Parts = list[tuple[str, Array]]  # each group's label, and the index of its rows


@dataclass(frozen=True)
class Grouping:
    name: str
    values: Array  # [row] a number, or a category's code; NaN where missing
    is_ordered: bool
    label: Callable[[float], str]  # of a value

    @classmethod
    def read(cls, table: Table, name: str, categorical: bool = False) -> Self:
        """Numbers and dates have an order, unless they are said to be `categorical`."""
        name = table.find(name, "--by")
        labels = table.labels(name)
        known = labels.codes >= 0
        order = None if categorical else _order_of(table, name, known)
        ranks = np.arange(len(labels.levels))
        if order is not None:
            places = np.zeros(len(ranks))
            places[labels.codes[known]] = order[known]
            ranks = np.argsort(np.argsort(places, kind="stable"))
        texts = labels.levels.take(np.argsort(ranks))
        values = np.append(ranks, np.nan)[labels.codes]
        return cls(name, values, order is not None, lambda rank: texts[int(rank)].as_py())

    def take(self, index: Array) -> Self:
        return replace(self, values=self.values[index])

    def parts(
        self, max_levels: int = MAX_LEVELS, max_numbers: int = MAX_NUMBERS, bands: int = BANDS
    ) -> Parts:
        """A group for each value: numbers in order, and categories from the commonest down.

        Past `max_numbers`, numbers are cut into equal `bands`. Past `max_levels`, rare levels share a group.
        """
        known = np.flatnonzero(~np.isnan(self.values))
        values, codes, counts = np.unique(
            self.values[known], return_inverse=True, return_counts=True
        )
        if not self.is_ordered:
            commonest = np.argsort(-counts, kind="stable")
            groups = np.argsort(commonest).clip(max=max_levels)
            names = [*map(self.label, values[commonest[:max_levels]]), OTHERS]
        else:
            groups = np.arange(len(values))
            if len(values) > max_numbers:
                groups = (np.cumsum(counts) - counts) * bands // len(known)
            _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
            ends = zip(values[firsts], values[np.roll(firsts, -1) - 1], strict=True)
            names = [" to ".join(dict.fromkeys(map(self.label, pair))) for pair in ends]
        parts = [(name, known[part]) for name, part in split_by(groups[codes], names)]
        missing = np.flatnonzero(np.isnan(self.values))
        return [*parts, (MISSING, missing)] if len(missing) else parts


def split_by(groups: Array, names: list[str]) -> Parts:
    """`groups` [row] are places in `names`. Empty groups are left out."""
    order = np.argsort(groups.astype(np.min_scalar_type(len(names))), kind="stable")
    indices = np.split(order, np.cumsum(np.bincount(groups, minlength=len(names))))
    return [(name, index) for name, index in zip(names, indices, strict=False) if len(index)]


def _order_of(table: Table, name: str, known: Array) -> Array | None:
    """[row] the column as numbers or as days, if every filled cell is one."""
    if not np.isnan((numbers := table.likely_numbers(name).values)[known]).any():
        return numbers
    if could_be_dates(table, name):
        days = table.dates(name, table.options.dates).days
        return None if np.isnan(days[known]).any() else days
    return None
