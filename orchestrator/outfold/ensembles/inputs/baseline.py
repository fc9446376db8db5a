"""The incumbent's predictions, from a column of the table."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from outfold.ensembles.inputs.model_columns import (
    FORM_WORDS,
    Form,
    Levels,
    column_names,
    converted,
    find_models,
    likely_form,
    named,
)
from outfold.ensembles.inputs.targets import Label, as_number, class_named
from outfold.tables.table import Table
from outfold_tasks.errors import InputError, some
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.values import Array, mid_ranks

# For classes, an incumbent may give only its labels, or only a score to rank by.
Kind = Literal["predictions", "labels", "ranks"]
SAMPLE = 50_000  # rows, enough to tell a column's form
MIN_ROWS = 200  # on fewer, real predictions may all be right


@dataclass(frozen=True)
class Baseline:
    name: str
    values: Array  # as the metric has predictions; a label is a probability of 1
    kind: Kind = "predictions"
    form: Form = "plain"  # in which the table has them

    @classmethod
    def of(
        cls, name: str, values: Array, metric: Metric, observed: Observed, notes: list[str]
    ) -> Self:
        """From the `baseline_values` of all the rows. Those of no weight may be NaN."""
        live = np.flatnonzero(observed.weights > 0)
        sample = live[:: 1 + len(live) // SAMPLE]
        if not metric.shape and len(live) >= MIN_ROWS and (values == observed.target)[live].all():
            raise InputError(
                f"{name!r} is a copy of the target. Name a column of predictions that were made "
                "before the target was known."
            )
        if not metric.classifies:
            form = likely_form(values[sample], metric, observed.take(sample))
        elif np.isin(given := values[live], (0, 1)).all():
            notes.append(f"{name!r} holds labels, so it is compared by the labels that are right.")
            return cls(name, values, "labels")
        elif not 0 <= given.min() <= given.max() <= 1:
            notes.append(f"{name!r} is not probabilities, so it is compared by the order of rows.")
            falls = (mid_ranks(values[sample]) - 0.5) @ observed.target[sample] < 0
            return cls(name, -values if falls else values, "ranks")
        else:
            form = likely_form(values[sample], metric, observed.take(sample))
        if form != ("plain" if observed.exposure is None else "exposed"):
            notes.append(f"Read {name!r} as {FORM_WORDS[form]}, which is what fits.")
        return cls(name, converted(values, form, observed.exposure), form=form)

    def take(self, index: Array) -> Self:
        return replace(self, values=self.values[index])


def baseline_columns(
    table: Table, name: str, labels: list[Label], option: str, levels: Levels = None
) -> list[str]:
    """The column of that name, or one for each class or quantile: `old` may stand for `old p_cat`."""
    if levels:
        if model := named(find_models(table, list(table.columns), labels, levels), name):
            return model.names
        raise InputError(
            f"With several quantiles, {option} needs a column for each, and {table.name} lacks some "
            f"of {some(column_names(name, labels, levels))}. Name the start that they share."
        )
    has_several = labels and not table.lookup(name)
    model = named(find_models(table, list(table.columns), labels), name) if has_several else None
    return model.names if model else [table.find(name, option)]


def baseline_values(
    table: Table,
    name: str,
    metric: Metric,
    labels: list[Label],
    rows: Array | bool = True,
    option: str = "--baseline",
) -> Array:
    """[row(, class)] as written, for a table or a piece of one. Each of `rows` must have a value."""
    role, levels = option.removeprefix("--"), metric.spec.levels
    if len(columns := baseline_columns(table, name, labels, option, levels)) > 1:
        values = np.column_stack([table.required_numbers(c, role, rows) for c in columns])
        if levels:
            return values
        return np.asarray(values / values.sum(1, keepdims=True) if metric.shape else values[:, 1])
    (column,) = columns
    if labels and (codes := _class_codes(table, column, labels, rows, role)) is not None:
        return np.eye(len(labels))[codes] if metric.shape else codes.astype(float)
    if metric.shape and labels:
        raise InputError(
            f"With {len(labels)} classes, {option} needs a column of their labels, and {column!r} is "
            f"not one. For probabilities, name the start of columns such as 'old p_{labels[0]}'."
        )
    values = table.required_numbers(column, role, rows)
    if metric.link != "identity" and not labels and (negative := (values < 0) & rows).any():
        raise InputError(
            f"The {role} {column!r} is negative in {table.where(negative)}, which {metric.spec} cannot "
            "score. Give predictions in the target's own units, not their logarithms."
        )
    return values


def _class_codes(
    table: Table, column: str, labels: list[Label], rows: Array | bool, role: str
) -> Array | None:
    """[row] if the column holds the classes' labels, and None if it holds other numbers."""
    numbers = table.likely_numbers(column).values
    numeric = [number for label in labels if (number := as_number(label)) is not None]
    if (~np.isnan(numbers) & ~np.isin(numbers, numeric) & rows).any():
        return None
    written = table.labels(column)
    places = [class_named(text, labels) for text in written.levels.to_pylist()]
    codes = np.array([-1 if place is None else place for place in [*places, None]])[written.codes]
    if len(unknown := np.flatnonzero((codes < 0) & rows)):
        raise table.gaps(column, role, unknown, "a class of the target or a probability")
    return np.asarray(codes)
