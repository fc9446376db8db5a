"""Hundreds of random sums, differences, products and ratios of two or three numbers, as in TabPrep."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.operations import NOTHING
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array, count_distinct, generator_for

if TYPE_CHECKING:
    from outfold_tasks.features.formulas import Formulas

MAX_FEATURES, MAX_CELLS = 600, 20_000_000
SAMPLE = 2000  # rows


@dataclass(frozen=True)
class Arithmetic(Transformer):
    slow_import = "outfold_tasks.features.formulas"
    cached_rows = 0  # they are wide, and quick to make

    operands: Array  # [3, new feature]
    operations: Array  # [2, new feature]

    @classmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]:
        """Each fold draws its own, so that the mean of the folds rests on many more."""
        matrix = fold.features()
        sample = matrix[:: 1 + len(matrix) // SAMPLE]
        numbers = _numbers(sample, fold.levels)
        pairs = len(numbers) * (len(numbers) - 1)
        count = min(MAX_FEATURES, MAX_CELLS // len(matrix), 2 * pairs * len(numbers))
        # Not by the rows' places in the table, which rows of weight 0 would move.
        rng = generator_for("arithmetic", zlib.crc32(sample.tobytes()))
        shuffled = numbers[rng.random((count, len(numbers))).argsort(axis=1)]
        operands = np.resize(shuffled.T, (3, count))  # of only two numbers, the first comes again
        operations = rng.integers(NOTHING, size=(2, count))
        operations[1, : min(count // 2, 3 * pairs)] = NOTHING
        arithmetic = cls(operands, operations)
        return arithmetic, Derived(arithmetic.values(matrix))

    def values(self, features: Array) -> Array:
        """[row, new feature]."""
        return self._formulas.values(features)

    def transform(self, rows: FeatureRows) -> FeatureRows:
        return rows.with_matrix(self._formulas.appended(rows.matrix))

    @cached_property
    def _formulas(self) -> "Formulas":
        from outfold_tasks.features.formulas import Formulas  # imports numba

        return Formulas(self.operands, self.operations)


def _numbers(sample: Array, levels: list[int]) -> Array:
    """The features that are neither categories nor flags."""
    varied = np.array([count_distinct(values) > 2 for values in sample.T])
    return np.flatnonzero(varied & (np.array(levels) == 0))
