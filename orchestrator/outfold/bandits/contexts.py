"""Columns about each visitor, as the inputs of a linear policy."""

import numpy as np

from outfold.columns.features import Features, build_noting
from outfold.columns.kinds import Column, learn_columns
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.features.categories import common_levels, slots
from outfold_tasks.values import Array

MOST_LEVELS, MOST_INPUTS = 20, 200
FURTHEST = 5  # standard deviations


def read_contexts(
    table: Table, names: set[str], categorical: set[str], notes: list[str]
) -> tuple[list[Column], Features]:
    columns = learn_columns(table, set(table.columns) - names, categorical, set(), notes)
    if not columns:
        raise InputError(
            "No --context column is usable: each is empty, an id or a name. Name others."
        )
    return columns, build_noting(table, columns, notes)


def linear_inputs(features: Features) -> Array:
    """[row, input]: 1, numbers at unit scale, and indicators of the commonest levels."""
    inputs = [np.ones(len(features.matrix))]
    for values, levels in zip(features.matrix.T, features.levels, strict=True):
        if levels:
            codes = common_levels(values, levels, MOST_LEVELS)[slots(values, levels)]
            inputs += [codes == code for code in range(min(levels, MOST_LEVELS))]
        elif not np.isnan(values).all():
            values = values.astype(float)
            scaled = (values - np.nanmean(values)) / (np.nanstd(values) or 1)
            inputs += [np.nan_to_num(scaled).clip(-FURTHEST, FURTHEST), np.isnan(values)]
    varying = [inputs[0], *(own for own in inputs if own.min() < own.max())]
    if len(varying) > 1 + MOST_INPUTS:
        raise InputError(
            f"The context makes {len(varying) - 1:,} inputs, and the limit for a linear policy is "
            f"{MOST_INPUTS}. Name fewer columns with --context."
        )
    return np.column_stack(varying)
