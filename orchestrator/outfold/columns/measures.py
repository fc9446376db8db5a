"""Columns of numbers that are written with a unit, or as times of day or durations."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.durations import TWO_PARTS, Colon, colon_of, is_colon_a_guess, seconds_of
from outfold.tables.labels import normalised
from outfold.tables.numbers import SLIP_SHARE, Numbers, matches
from outfold.tables.table import Notation, Table
from outfold.tables.units import CURRENCY, split_units
from outfold_tasks.values import Array

MAX_UNITS = 5  # with more, the letters are part of a code
SAMPLE = 200
SYMBOLS = ("$", "€", "£", "¥", "₹")  # of currencies, which any number may have
MIGHT_BE_MEASURED = rf"^\W*((\d[\d.,' ]*[^\d.,' %)-]|({CURRENCY}) ?\W?\d).{{0,40}}|P[\dT]\w+.*)$"
# What a spreadsheet makes of 7:45, and times that are plainly of day.
WHOLE_MINUTES = r"^0?[1-9]\d?:\d\d:00(\.0+)?$|[ap]\.?m\.?$"
# Beside 45k, a bare 500 is not 500k.
MULTIPLIERS = {"k", "m", "mn", "b", "bn", "thousand", "million", "billion", "lakh", "cr", "crore"}


@dataclass(frozen=True)
class Measure:
    """The units of a column in training."""

    units: list[str]  # the commonest first; "" is no unit
    is_time: bool = False  # written as times of day or durations, and read as seconds
    colon: Colon | None = None  # None if training did not show it
    guessed: bool = False  # that colon, so that other spellings cannot be compared

    @property
    def is_mixed(self) -> bool:
        return len(self.units) > 1

    @property
    def takes_bare_numbers(self) -> bool:
        """Whether a number with no unit is in the column's."""
        return not (self.is_mixed or self.is_time or _is_multiplier(self.units[0]))

    def __str__(self) -> str:
        if self.guessed:
            return "times of two parts"
        return "times or durations" if self.is_time else " and ".join(map(repr, self.units))


@dataclass(frozen=True)
class Measured:
    numbers: Numbers
    unit: Array  # [row] its place among the measure's units, or NaN
    other_unit: Array  # marks the rows whose unit training did not have; they are junk too
    notation: Notation | None


def learn_measure(table: Table, name: str) -> Measure | None:
    """None unless most of the column's numbers have a unit, or are times."""
    if name in table.durations:
        return Measure(["s"])
    if not table.likely_numbers(name).spelled:
        return None
    written = table.written(name)
    sample = normalised(written.levels[:: 1 + len(written.levels) // SAMPLE])
    if matches(sample, MIGHT_BE_MEASURED).mean() < 0.2:
        return None
    for symbol in SYMBOLS:
        if matches(sample, f"[{symbol}]").mean() > 0.5 and _has_only(symbol, written.levels):
            return Measure([symbol])
    rows = np.bincount(written.codes, minlength=len(written.levels))
    units = split_units(written.levels)[1]
    counts = np.bincount(units.codes + 1, rows, len(units.levels) + 1)[1:]
    rows_of = dict(zip(units.levels.to_pylist(), counts.tolist(), strict=True))
    bare = rows_of.pop("", 0)
    cells = _time_cells(written.levels, table.notation(name))
    is_time = ~np.isnan(seconds_of(cells, "h:m"))
    telling = is_time & np.asarray(pc.not_equal(cells, "0"))
    times = rows[telling].sum()
    others = rows[(units.codes >= 0) & ~is_time].sum()
    if times > max([0, *rows_of.values()]) and others <= SLIP_SHARE * times:
        return Measure(["s"], True, colon_of(cells), is_colon_a_guess(cells.filter(telling)))
    if sum(rows_of.values()) <= bare + rows[is_time & (units.codes < 0)].sum():
        return None
    if _is_multiplier(max(rows_of, key=rows_of.__getitem__)):
        rows_of[""] = bare
    # Rarer units are typing errors, which `Oddities` allows up to the same share.
    by_count = sorted(rows_of, key=lambda unit: -rows_of[unit])
    rest = np.cumsum([rows_of[unit] for unit in by_count][::-1])[::-1]
    kept = by_count[: np.count_nonzero(rest > SLIP_SHARE * rest[0])]
    return Measure(kept) if len(kept) <= MAX_UNITS else None


def read_measured(
    table: Table, name: str, measure: Measure, trained: Notation | None = None
) -> Measured:
    """In training's units. Durations are converted, and nothing else is."""
    written, first = table.written(name), measure.units[0]
    if first in SYMBOLS and not measure.is_mixed and _has_only(first, written.levels):
        zeros = np.zeros(len(table))
        return Measured(table.numbers(name, trained), zeros, zeros > 0, trained)
    seconds_a_unit = _seconds_in(measure)
    texts, units = split_units(written.levels)
    places = {} if measure.guessed else {unit: n for n, unit in enumerate(measure.units)}
    if measure.takes_bare_numbers:
        places[""] = 0
    if name in table.durations:
        places = {"": 0} if seconds_a_unit and not measure.guessed else {}
    place = np.array([*(places.get(u, np.nan) for u in units.levels.to_pylist()), np.nan])
    place = place[units.codes]
    known, other = ~np.isnan(place), np.isnan(place) & (units.codes >= 0)

    stripped = table
    if pa.types.is_string(table.columns[name].type):
        cells = pc.if_else(known, texts, pc.if_else(other, None, written.levels))
        stripped = table.with_column(name, pa.chunked_array([cells.take(written.codes)]))
    numbers = stripped.numbers(name, trained)
    notation = trained or stripped.notation(name)
    values = np.where(known[written.codes], numbers.values, np.nan)
    junk = numbers.junk | (~np.isnan(numbers.values) & ~known[written.codes])
    if name in table.durations:
        values = values / (seconds_a_unit or 1)
    elif seconds_a_unit and not known.all():
        cells = _time_cells(written.levels, notation)
        converted = np.where(known, np.nan, seconds_of(cells, measure.colon) / seconds_a_unit)
        other |= ~np.isnan(converted) | matches(cells, TWO_PARTS)
        if measure.guessed:
            comparable = matches(cells, f"{TWO_PARTS}|^0$")
            comparable |= matches(cells, WHOLE_MINUTES) & (measure.colon == "h:m")
            converted[~comparable] = np.nan
        other &= np.isnan(converted)
        place[~np.isnan(converted)] = 0
        values = np.where(np.isnan(values), converted[written.codes], values)
    junk = (junk | other[written.codes]) & np.isnan(values)
    numbers = replace(numbers, values=values, junk=junk)
    return Measured(numbers, place[written.codes], other[written.codes], notation)


def _has_only(symbol: str, cells: pa.Array) -> bool:
    """Whether it is the one thing beside numbers, so that the slow search for units is needless."""
    return not matches(cells, rf"[^-+\d., (){symbol}]").any()


def _is_multiplier(unit: str) -> bool:
    return unit.rpartition(" ")[2] in MULTIPLIERS


def _seconds_in(measure: Measure) -> float | None:
    """If its one unit is of time. Alone, m is metres or millions."""
    if measure.is_mixed or measure.units == ["m"]:
        return None
    seconds = float(seconds_of(pa.array([f"1 {measure.units[0]}"]), None)[0])
    return None if np.isnan(seconds) else seconds


def _time_cells(cells: pa.Array, notation: Notation | None) -> pa.Array:
    """In lower case, with a decimal point and no grouping."""
    grouping = r"\." if notation and notation.mark == "," else ","
    cells = pc.utf8_lower(normalised(cells))
    cells = pc.replace_substring_regex(cells, rf"^(\d+){grouping}(\d{{3}}\b)", r"\1\2")
    return pc.replace_substring_regex(cells, r"(\d),(\d)", r"\1.\2")
