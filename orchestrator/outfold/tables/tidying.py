"""From a sheet to a table: settle the names, and remove what is not data."""

import re
from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.labels import as_written
from outfold.tables.numbers import Spelled, Votes
from outfold.tables.options import FileOptions
from outfold.tables.sheet import Sheet
from outfold.tables.stored import Cells, Columns, Stored, whole
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

UNNAMED = re.compile(r"|Unnamed: 0(\.\d)?|__index_level_\d+__")
TOTAL = re.compile(r"(grand )?(totals?|totaal|totale|sum|summe|gesamt|all|合计|итого):?", re.I)


def named(sheet: Sheet, name: str, options: FileOptions, notes: list[str]) -> Table:
    columns: dict[str, Cells] = {}
    durations = set()
    typed, labels = {}, [" ".join(label.split()) for label in sheet.names]
    for place, (label, column) in enumerate(zip(labels, sheet.columns, strict=True)):
        number, is_duration = place + 1, pa.types.is_duration(column.type)
        if is_duration:
            column = pa.chunked_array([whole(column).to_pandas().dt.total_seconds()])
        if UNNAMED.fullmatch(label):
            if _is_blank(column).all() or _is_index(whole(column)):
                continue
            label = f"column {number}"
        elif label in columns:
            notes.append(f"{name} repeats the name {label!r}; column {number} is {label}.{number}.")
            label = f"{label}.{number}"
        columns[label] = column
        if is_duration:
            durations.add(label)
        if place in sheet.typed:
            typed[label] = sheet.typed[place]
    return Table(
        name,
        Columns(columns),
        sheet.lines,
        options,
        by_hand=sheet.by_hand,
        line_word="line" if sheet.separator else "row",
        separator=sheet.separator if len(sheet.names) > 1 else None,
        votes=_sample_votes(list(columns.values())) if sheet.separator else Votes(),
        repeated=frozenset(label for label, count in Counter(labels).items() if count > 1),
        typed=typed,
        durations=frozenset(durations),
    )


def finished(table: Table, not_data: Array, notes: list[str]) -> Table:
    table = table.take(~not_data)
    if not len(table) or not table.columns:
        raise InputError(f"{table.name} has no rows of data. Export it again.")
    table.convert_all()
    return _without_totals(table, notes) if table.by_hand else table


def blank_rows(table: Table) -> Array:
    blank = np.zeros(len(table), bool)
    if not table.by_hand or not table.columns:
        return blank
    first, *others = table.held.values()
    rows = np.flatnonzero(_is_blank(first))
    for column in others:
        rows = rows[_is_blank(column.take(rows))] if len(rows) else rows
    blank[rows] = True
    # With one column a blank line is a blank cell, except at the end.
    return blank if others else _at_the_end(blank)


def blank_and_not_data(table: Table, sheet: Sheet, blank: Array) -> Array:
    """Among rows to predict, a line of separators may be a row whose every value is missing."""
    empty = np.zeros(len(table), bool)
    if sheet.find_empty_lines:
        empty = blank & np.isin(table.lines, sheet.find_empty_lines())
    gaps_everywhere = all(_is_blank(column)[~blank].any() for column in table.held.values())
    if gaps_everywhere or (sheet.separator and len(table.columns) == 1):
        return empty
    if sheet.separator and (unclear := blank & ~empty & ~_at_the_end(blank)).any():
        raise InputError(
            f"There are only separators in {table.where(unclear)}, and no id to match predictions "
            "to rows. Delete what is not a row; to predict a row of missing values, write NA in it."
        )
    return blank


def _at_the_end(marks: Array) -> Array:
    return np.logical_and.accumulate(marks[::-1])[::-1]


def _is_blank(cells: Cells) -> Array:
    if isinstance(cells, Stored):
        return cells.marks(_is_blank)
    blank = cells.is_null()
    if pa.types.is_string(cells.type):
        blank = pc.or_kleene(blank, pc.utf8_is_space(cells))
    return np.asarray(blank, bool)


def _is_index(column: pa.ChunkedArray) -> bool:
    """A column with no name that holds row numbers, as pandas and R save them."""
    text = column.drop_null().cast(pa.string())
    return bool(pc.all(pc.utf8_is_decimal(pc.utf8_trim_whitespace(text))).as_py()) and (
        pc.count_distinct(text).as_py() > len(text) // 2
    )


def _sample_votes(columns: list[Cells]) -> Votes:
    rows = 1 + 20_000 // max(1, len(columns))
    if not (chunks := [chunk for column in columns for chunk in column.slice(0, rows).chunks]):
        return Votes()
    return Spelled(as_written(pa.chunked_array([pa.concat_arrays(chunks)]))).votes


def _without_totals(table: Table, notes: list[str]) -> Table:
    """A last row that says "Total" and adds up is dropped. With only one of those, the user decides."""
    last = len(table) - 1
    labels = [name for name in table.columns if TOTAL.fullmatch(table.cell(name, last).strip())]
    labelled = any(
        pc.sum(pc.equal(column, column[last])).as_py() == 1
        for column in map(table.columns.__getitem__, labels)
    )
    stands_out = any(np.isfinite(table.likely_numbers(name).values[:-1]).any() for name in labels)
    others = [name for name in table.columns if name not in labels]
    ends = table.each(partial(_ends_with_its_sum, labelled), others)
    sums, numbers = ends.count(True), len(ends) - ends.count(None)
    where = table.where(np.array([last]))
    if labelled and sums:
        notes.append(f"Left out the totals in {where}.")
        return table.take(np.arange(len(table)) < last)
    by_chance = sums == 1 and len(table) <= 20  # as in 1, 1, 1, 3
    if (labelled and stands_out) or (sums > numbers / 2 and not by_chance):
        raise InputError(f"The last row, {where}, is a totals row, not data. Delete it.")
    return table


def _ends_with_its_sum(labelled: bool, table: Table, name: str) -> bool | None:
    """None unless it ends with a number other than 0."""
    values = table.likely_numbers(name).values
    above, last = values[:-1], values[-1]
    if not (last and np.isfinite(last)):
        return None
    total = above.sum()  # much faster than nansum, and usually enough
    if not np.isclose(np.nansum(above) if np.isnan(total) else total, last, rtol=1e-4, atol=0):
        return False
    terms = np.count_nonzero(np.nan_to_num(above))
    repeats = np.isclose(above, last, rtol=1e-4, atol=0).any()
    return bool(terms >= 2 if labelled else terms >= 3 and not repeats)
