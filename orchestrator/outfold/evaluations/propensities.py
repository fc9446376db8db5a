"""Reading --propensity: a column, or one number for every row."""

from fractions import Fraction

import numpy as np

from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

# The share of itself by which a propensity may be off, for its rounding or its own estimation.
MIN_ERROR, MAX_ERROR = 0.01, 0.05


def constant_in(table: Table, given: str) -> float | None:
    """The number that was typed, such as 0.5, 1/3 or 25%. A column of that name comes first."""
    if table.lookup(given):
        return None
    try:
        return float(Fraction(given.removesuffix("%")) / (100 if given.endswith("%") else 1))
    except (ValueError, ZeroDivisionError, OverflowError):
        return None


def read_propensities(table: Table, given: str, arms: int) -> Array:
    """[row]."""
    if (constant := constant_in(table, given)) is not None:
        return np.full(len(table), _even_chance(constant, given, arms))
    name = table.find(given, "--propensity")
    values = table.required_numbers(name, "propensity")
    if (outside := (values <= 0) | (values > 1)).any():
        raise InputError(
            f"The propensity {name!r} must be above 0 and at most 1, but it is {values[outside][0]:g} in "
            f"{table.where(outside)}. Correct it; write 25% as 0.25."
        )
    return values


def rounding_error(propensities: Array) -> Array:
    """[row] by how much each may differ from the true chance: half of the last decimal written."""
    decimals = next((n for n in (2, 3, 4) if np.allclose(propensities, propensities.round(n))), 5)
    return np.asarray(
        np.clip(0.5 / 10**decimals, MIN_ERROR * propensities, MAX_ERROR * propensities)
    )


def _even_chance(chance: float, given: str, arms: int) -> float:
    if not 0 < chance <= 1:
        raise InputError(
            f"--propensity must be a column, or a number above 0 and at most 1, but it is {given}. "
            "Write 25% as 0.25."
        )
    if np.isclose(chance, 1 / arms, rtol=0, atol=1.001 * rounding_error(np.array([chance]))[0]):
        return 1 / arms
    if chance > 1 / arms:
        raise InputError(
            f"The log has {arms:,} arms, which cannot each have a chance of {given} (--propensity). "
            f"For an even split, give 1/{arms}. For another, name a column that holds the chance of "
            "each row's own arm."
        )
    return chance  # right if some arms never came up, which the log's own test decides
