"""From a sheet to a table: settle the names, and remove what is not data."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.files.numbers import decimal_votes
from outfold.files.sheet import Sheet
from outfold.files.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

UNNAMED = re.compile(r"|Unnamed: 0(\.\d)?|__index_level_\d+__")
TOTAL = re.compile(r"(grand )?(totals?|totaal|totale|sum|summe|gesamt|all|合计|итого):?", re.I)


def to_table(
    sheet: Sheet, name: str, decimal: str | None, by_hand: bool, notes: list[str]
) -> Table:
    """`by_hand`: the file is of a kind that people edit, so it may have blank rows or totals."""
    columns: dict[str, pa.ChunkedArray] = {}
    labels = [" ".join(label.split()) for label in sheet.names]
    counts = Counter(labels)
    for number, (label, column) in enumerate(zip(labels, sheet.columns, strict=True), 1):
        if UNNAMED.fullmatch(label):
            if len(_blank_rows([column])) == len(column) or _is_index(column):
                continue
            label = f"column {number}"
        elif label in columns:
            notes.append(f"{name} repeats the name {label!r}; column {number} is {label}.{number}.")
            label = f"{label}.{number}"
        columns[label] = column

    word = "line" if sheet.separator else "row"
    decimal = decimal or _decimal_mark(list(columns.values()), name, sheet.separator)
    repeated = frozenset(label for label, count in counts.items() if count > 1)
    table = Table(name, columns, sheet.lines, word, decimal, repeated)
    if by_hand and columns:
        keep = np.ones(len(table), bool)
        keep[_blank_rows(list(columns.values()))] = False
        if len(columns) == 1 and keep.any():  # here a blank line is a blank cell, except at the end
            keep[: np.flatnonzero(keep)[-1]] = True
        table = table.take(keep)
    if not len(table) or not columns:
        raise InputError(f"{name} has no rows of data. Export it again.")
    table.convert_all()
    return _without_totals(table, notes) if by_hand else table


def _blank_rows(columns: list[pa.ChunkedArray]) -> Array:
    rows = None
    for column in columns:
        cells = column if rows is None else column.take(rows)
        blank = cells.is_null()
        if pa.types.is_string(cells.type):
            blank = pc.or_kleene(blank, pc.utf8_is_space(cells))
        rows = np.flatnonzero(blank) if rows is None else rows[np.asarray(blank)]
        if not len(rows):
            break
    return np.asarray(rows)


def _is_index(column: pa.ChunkedArray) -> bool:
    """A column with no name that holds row numbers, as pandas and R save them."""
    text = column.drop_null().cast(pa.string())
    return bool(pc.all(pc.utf8_is_decimal(pc.utf8_trim_whitespace(text))).as_py()) and (
        pc.count_distinct(text).as_py() > len(text) // 2
    )


def _decimal_mark(columns: list[pa.ChunkedArray], name: str, separator: str | None) -> str:
    text = [column for column in columns if pa.types.is_string(column.type) and len(column)]
    if not separator or not text:
        return "."
    rows = 1 + 20_000 // len(text)
    sample = [chunk for column in text for chunk in column.slice(0, rows).chunks]
    point, comma, either = decimal_votes(pc.unique(pa.concat_arrays(sample)))
    if either and not point and not comma and separator != ",":
        raise InputError(
            f"In {name}, the mark in {either[0]!r} could be for decimals or for thousands. "
            "Say which with --decimal point or --decimal comma."
        )
    return "," if comma > point else "."


def _without_totals(table: Table, notes: list[str]) -> Table:
    """A last row that says "Total" and adds up is dropped. With only one of those, the user decides."""
    last, sums, numbers = len(table) - 1, 0, 0
    labelled = stands_out = False
    for name, column in table.columns.items():
        values = table.numbers(name).values
        if TOTAL.fullmatch(table.cell(name, last).strip()):
            labelled |= pc.sum(pc.equal(column, column[last])).as_py() == 1
            stands_out |= bool(np.isfinite(values[:-1]).any())
        elif values[last] and np.isfinite(values[last]):
            numbers += 1
            total = values[:-1].sum()  # much faster than nansum, and usually enough
            total = np.nansum(values[:-1]) if np.isnan(total) else total
            adds_up = np.isclose(total, values[last], rtol=1e-4, atol=0)
            sums += bool(adds_up and np.count_nonzero(values[:-1]) >= (2 if labelled else 3))
    where = table.where(np.array([last]))
    if labelled and sums:
        notes.append(f"Left out the totals in {where}.")
        return table.take(np.arange(len(table)) < last)
    if (labelled and stands_out) or sums > numbers / 2:
        raise InputError(f"The last row, {where}, is a totals row, not data. Delete it.")
    return table
