"""The graph's inputs: what they are called, and their values for a table's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outfold.columns.kinds import Column, read_dates
from outfold.columns.measures import read_measured
from outfold.columns.times import on_clock
from outfold.ensembles.inputs.rows import read_exposure
from outfold.ensembles.model.saved_model import SavedModel
from outfold.tables.table import Table
from outfold.tables.zones import SECONDS_A_DAY
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Input:
    name: str
    is_string: bool = False
    default: str | None = None  # if it may be left out

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(object if self.is_string else float)


def inputs_of(model: SavedModel) -> list[Input]:
    inputs = [Input(column.name, column.kind in ("category", "text")) for column in model.columns]
    if model.exposure and Input(model.exposure) not in inputs:
        inputs.append(Input(model.exposure))
    for column in model.columns:  # a double cannot carry these
        if units := mixed_units(column):
            inputs.append(Input(unit_input(column), True, "" if "" in units else units[0]))
        if column.words:
            inputs.append(Input(word_input(column), True, ""))
    return inputs


def mixed_units(column: Column) -> list[str]:
    return column.measure.units if column.measure and column.measure.is_mixed else []


def unit_input(column: Column) -> str:
    return f"{column.name}.unit"


def word_input(column: Column) -> str:
    return f"{column.name}.word"


def input_values(model: SavedModel, table: Table) -> dict[str, Array]:
    """What to give the graph for these rows, by input."""
    values: dict[str, Array] = {}
    for column in model.columns:
        values |= _column_values(column, table, table.find(column.name, "a feature of the model"))
    if model.exposure:
        values[model.exposure] = read_exposure(table, model.exposure, model.exposure_notation)
    return values


def _column_values(column: Column, table: Table, name: str) -> dict[str, Array]:
    if column.kind in ("category", "text"):
        return {column.name: _as_written(table, name)}
    values = {word_input(column): _as_written(table, name)} if column.words else {}
    if column.kind == "date":
        dates = read_dates(table, name, column.order, with_zones=column.clock is not None)
        seconds = on_clock(table, name, dates, column.clock).local * SECONDS_A_DAY
        return values | {column.name: seconds.round(6)}
    if not column.measure:
        return values | {column.name: table.numbers(name, column.notation).values.astype(float)}
    measured = read_measured(table, name, column.measure, column.notation)
    if units := mixed_units(column):
        values[unit_input(column)] = np.array(units, object)[
            np.nan_to_num(measured.unit).astype(int)
        ]
    return values | {column.name: measured.numbers.values.astype(float)}


def _as_written(table: Table, name: str) -> Array:
    written = table.written(name)
    return np.array(written.levels.to_pylist(), object)[written.codes]
