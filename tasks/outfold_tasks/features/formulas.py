"""New features that are one or two operations on others. The loop is compiled."""

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.features.operations import ADD, DIVIDE, MULTIPLY, SUBTRACT
from outfold_tasks.features.rows import as_columns
from outfold_tasks.values import Array
from outfold_tasks.vector_maths import Vector, at_least, at_most
from outfold_tasks.vectors import LANES, item, load_first, store

LARGEST = 1e30


class Formulas:
    def __init__(self, operands: Array, operations: Array, units: Array | None = None) -> None:
        """`operands` are [3, formula] and `operations` [2, formula].

        The first two operands are divided by their `units` [feature], if those are given.
        """
        self._formulas = np.ascontiguousarray(np.vstack([operands, operations]).T, np.int32)
        self._needed = 1 + int(operands.max(initial=-1))
        self._units = np.array(() if units is None else units, np.float32)

    def appended(self, features: Array) -> Array:
        """[row, feature] with the new ones after them, in column-major order."""
        rows, count = len(features), features.shape[1] + len(self._formulas)
        extended = np.empty(count * rows + LANES, np.float32)
        _append(as_columns(features, self._needed), self._formulas, self._units, extended)
        return extended[:-LANES].reshape(count, rows).T

    def values(self, features: Array) -> Array:
        """[row, formula]."""
        return self.appended(features)[:, features.shape[1] :]


def append(columns: Array, formulas: Array, units: Array, extended: Array) -> None:
    """A column's last vector spills into the next, which is written after it."""
    rows = columns.shape[1]
    for at in range(0, columns.size, LANES):
        store(extended, at, load_first(columns, at, min(LANES, columns.size - at)))
    for number in range(len(formulas)):
        a, b, c = formulas[number, 0], formulas[number, 1], formulas[number, 2]
        first_operation, second_operation = formulas[number, 3], formulas[number, 4]
        for row in range(0, rows, LANES):
            first = load_first(columns, a * rows + row, rows - row)
            second = load_first(columns, b * rows + row, rows - row)
            third = load_first(columns, c * rows + row, rows - row)
            if len(units):
                first, second = first / item(units, a), second / item(units, b)
            values = _applied(second_operation, _applied(first_operation, first, second), third)
            values = at_most(at_least(values, -LARGEST), LARGEST)
            store(extended, columns.size + number * rows + row, values)


def _applied(operation: int, first: Vector, second: Vector) -> Vector:
    if operation == ADD:
        return first + second
    if operation == SUBTRACT:
        return first - second
    if operation == MULTIPLY:
        return first * second
    return first / second if operation == DIVIDE else first


make_inlinable(_applied)
_append = compiled(append, "append_formulas")
# Loads or compiles the machine code now, so that no model's time includes that.
Formulas(np.zeros((3, 1)), np.zeros((2, 1))).values(np.zeros((1, 1)))
