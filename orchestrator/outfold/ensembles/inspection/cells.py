"""A feature's values, as the user knows them."""

from dataclasses import dataclass

import numpy as np

from outfold.columns.features import Features
from outfold.columns.kinds import Column
from outfold.ensembles.inputs.grouping import MISSING, Grouping
from outfold.reports.wording import amount
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Cells:
    column: Column
    values: Array  # [row] of its first feature

    @classmethod
    def of(cls, name: str, columns: list[Column], features: Features) -> "Cells":
        column = next(column for column in columns if column.name == name)
        return cls(column, features.matrix[:, features.sources.index(name)])

    @property
    def is_ordered(self) -> bool:
        return self.column.kind != "category"

    @property
    def grouping(self) -> Grouping:
        return Grouping(self.column.name, self.values, self.is_ordered, self.label)

    def label(self, value: float) -> str:
        column = self.column
        if np.isnan(value):
            return MISSING
        if column.kind == "category":
            return column.levels[int(value)]
        number = float(value) * column.unit + column.origin
        is_day = column.kind == "date" and column.parts[0] == "day"
        if is_day or (column.measure and column.measure.is_time):
            return column.text_of(number)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e4 else amount(number, 4)

    def commonest_first(self) -> Array:
        """The distinct values."""
        values, counts = np.unique(self.values, return_counts=True)
        return np.asarray(values[np.argsort(-counts, kind="stable")])

    def quantiles(self, shares: Array) -> Array:
        """Distinct values that occur."""
        known = self.values[~np.isnan(self.values)]
        return np.unique(np.quantile(known, shares, method="inverted_cdf")) if len(known) else known

    def holds(self, value: float) -> Array:
        return np.asarray(np.isnan(self.values) if np.isnan(value) else self.values == value)
