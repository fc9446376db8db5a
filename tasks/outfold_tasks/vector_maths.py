"""Functions of vectors, for compiled code. Each lane's result depends on that lane alone."""

import math
from typing import Any

import numpy as np

from outfold_tasks.values import Array
from outfold_tasks.vectors import (
    HAS_AVX_512,
    LANES,
    as_integers,
    from_bits,
    gather,
    load,
    multiply_add,
    permute,
    rounded,
    spread,
    where,
)

Vector = Any

TABLE_PADDING = 128  # numbers that `look_up` may read past a table's start
# Taylor's series, the highest power first.
EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(6, -1, -1))
COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(6, -1, -1))
# In two parts each, since single precision cannot hold them.
LOG_2, PI = ((float(np.float32(x)), x - float(np.float32(x))) for x in (math.log(2), math.pi))


def look_up(tables: Array, start: int, size: int, places: Vector) -> Vector:
    """tables[start + places], in a table of that size. A small one is quicker held in registers."""
    if not HAS_AVX_512 or size > 128:
        return gather(tables, start, places)
    values = _among_32(tables, start, places)
    if size > 32:
        is_low = (places & 32) == 0
        values = where(is_low, values, _among_32(tables, start + 32, places))
        if size > 64:
            low, high = _among_32(tables, start + 64, places), _among_32(tables, start + 96, places)
            values = where(places < 64, values, where(is_low, low, high))
    return values


def _among_32(tables: Array, start: int, places: Vector) -> Vector:
    return permute(load(tables, start), load(tables, start + LANES), places)


def at_least(values: Vector, low: float) -> Vector:
    """NaN stays."""
    return where(values < low, low, values)


def at_most(values: Vector, high: float) -> Vector:
    """NaN stays."""
    return where(values >= high, high, values)


def exponential(values: Vector) -> Vector:
    values = at_most(at_least(values, -87.0), 87.0)
    doublings = rounded(values * (1 / LOG_2[0]))
    rest = multiply_add(doublings, -LOG_2[1], multiply_add(doublings, -LOG_2[0], values))
    return _polynomial(EXPONENTIAL, rest) * from_bits((as_integers(doublings) + 127) << 23)


def cosine(angles: Vector) -> Vector:
    half_turns = rounded(angles * (1 / PI[0]))
    rest = multiply_add(half_turns, -PI[1], multiply_add(half_turns, -PI[0], angles))
    values = _polynomial(COSINE, rest * rest)
    return where((as_integers(half_turns) & 1) == 0, values, values * -1)


def _polynomial(coefficients: tuple[float, ...], values: Vector) -> Vector:
    total = spread(coefficients[0])
    for coefficient in coefficients[1:]:
        total = multiply_add(total, values, coefficient)
    return total


def category_values(tables: Array, start: int, size: int, codes: Vector) -> Vector:
    """From a category's table, whose last entry is for NaN."""
    return look_up(tables, start, size, as_integers(where(codes < size - 1, codes, size - 1)))
