"""A feature's values, as the user knows them."""

from dataclasses import dataclass

import numpy as np

from outfold.columns.features import Features
from outfold.columns.kinds import Column
from outfold.reports.wording import amount
from outfold_tasks.values import Array

MISSING = "missing"


@dataclass(frozen=True)
class Cells:
    column: Column
    values: Array  # [row] of its first feature

    @classmethod
    def of(cls, name: str, columns: list[Column], features: Features) -> "Cells":
        column = next(own for own in columns if own.name == name)
        return cls(column, features.matrix[:, features.sources.index(name)])

    @property
    def is_ordered(self) -> bool:
        return self.column.kind != "category"

    def label(self, value: float) -> str:
        column = self.column
        if np.isnan(value):
            return MISSING
        if column.kind == "category":
            return column.levels[int(value)]
        own = float(value) * column.unit + column.origin
        if column.kind == "date" and column.parts[0] == "day":
            return str(np.datetime64(int(np.floor(own)), "D"))
        return f"{own:.0f}" if own.is_integer() and abs(own) < 1e4 else amount(own, 4)

    def commonest(self, index: Array, count: int) -> Array:
        values, counts = np.unique(self.values[index], return_counts=True)
        return np.asarray(values[np.argsort(-counts, kind="stable")[:count]])

    def quantiles(self, index: Array, shares: Array) -> Array:
        """Distinct values that occur."""
        known = self.values[index][~np.isnan(self.values[index])]
        return np.unique(np.quantile(known, shares, method="inverted_cdf")) if len(known) else known

    def holds(self, value: float) -> Array:
        return np.asarray(np.isnan(self.values) if np.isnan(value) else self.values == value)
