"""--offset: a column of predictions that every model starts from, and has as a feature."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.columns.features import Features, Layout, build, rescaled
from outfold.columns.kinds import Column
from outfold.columns.oddities import Oddities
from outfold.ensembles.inputs.baseline import Baseline
from outfold.ensembles.inputs.model_columns import Form, converted
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.features.offset import Offset
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.scaling import single_precision_scale
from outfold_tasks.values import Array


@dataclass(frozen=True)
class OffsetColumn:
    column: Column  # its origin and unit are for predictions as the metric has them
    form: Form  # in which tables have them
    link: str  # the metric's, which says what values it may have

    @classmethod
    def learn(
        cls, table: Table, given: Baseline, metric: Metric, observed: Observed, notes: list[str]
    ) -> Self:
        """Refuses what no model could start from."""
        name, live = table.find(given.name, "--offset"), observed.weights > 0
        if given.kind != "predictions":
            found = "labels" if given.kind == "labels" else "values outside 0 to 1"
            raise InputError(
                f"The offset {name!r} holds {found}, and a model of classes can start only from "
                "probabilities. Give those, or compare with it by --baseline."
            )
        if metric.has_intercept and (wrong := _rules_out(given.values, metric, observed)).any():
            raise InputError(
                f"The offset {name!r} is {table.cell(name, int(wrong.argmax()))} in "
                f"{table.where(wrong)}, which rules out what happened there, and no model can correct "
                "that. Give every outcome at least a small chance, or compare with it by --baseline."
            )
        notes.append(
            f"Every model starts from {name!r}, so new rows need that column. Other columns' "
            "importance and effects are of what they add to it."
        )
        # A logarithm needs each value's relative precision, which an origin would lose.
        origin, unit = single_precision_scale(given.values[live])
        origin = origin if metric.link == "identity" else 0.0
        written = table.numbers(name).values[live]
        low, high = float(written.min()), float(written.max())
        column = Column(name, "number", origin=origin, unit=unit, low=low, high=high, blank=0.0)
        return cls(replace(column, notation=table.notation(name)), given.form, metric.link)

    def read(self, table: Table, rows: Array | bool = True) -> Array:
        """[row] as written. Each of `rows` must have a value."""
        name = table.find(self.column.name, "--offset")
        written = table.required_numbers(name, "offset", rows, self.column.notation)
        if (outside := self.is_outside_range(written) & rows).any():
            wanted = "a probability" if self.link == "logit" else "at least 0"
            raise InputError(
                f"The offset {name!r} must be {wanted}, but it is {written[outside][0]:g} in "
                f"{table.where(outside)}. {table.remedy(outside)}"
            )
        return written

    def is_outside_range(self, written: Array) -> Array:
        negative = (written < 0) & (self.link != "identity")
        return np.asarray(negative | ((written > 1) & (self.link == "logit")))

    def fill(
        self, matrix: Array, columns: list[Column], written: Array, exposure: Array | None
    ) -> None:
        """Sets its feature, in a matrix of those columns, to predictions as the metric has them."""
        values = rescaled(converted(written, self.form, exposure), self.column)
        matrix[:, self._feature(columns)] = values

    def for_training(self, metric: Metric, columns: list[Column]) -> Offset:
        return Offset(metric.spec, self._feature(columns), self.column.origin, self.column.unit)

    def _feature(self, columns: list[Column]) -> int:
        return Layout.of(columns).sources.index(self.column.name)


def build_with_offset(
    table: Table,
    columns: list[Column],
    oddities: Oddities,
    offset: OffsetColumn | None,
    exposure: Array | None,
    rows: Array | bool = True,
) -> Features:
    """The table's features. `columns` include the offset's, which each of `rows` must fill."""
    if not offset:
        return build(table, columns, oddities)
    written = offset.read(table, rows)
    features = build(table, columns, oddities)
    offset.fill(features.matrix, columns, written, exposure)
    return features


def _rules_out(predicted: Array, metric: Metric, observed: Observed) -> Array:
    """Marks the rows whose outcome a mean of 0, or a probability of 0 or 1, makes impossible."""
    is_certain = (predicted == 0) | ((predicted == 1) & metric.classifies)
    return np.asarray(is_certain & (predicted != observed.target) & (observed.weights > 0))
