"""Hundreds of random sums, differences, products and ratios of two or three numbers, as in TabPrep."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array, count_distinct, generator_for

OPERATIONS = np.add, np.subtract, np.multiply, np.divide
NOTHING = len(OPERATIONS)  # as the second operation, where there are only two numbers
MAX_FEATURES, MAX_CELLS = 600, 20_000_000
SAMPLE, BLOCK = 2000, 256  # rows


@dataclass(frozen=True)
class Arithmetic(Transformer):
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
        values = np.empty((len(features), self.operands.shape[1]), np.float32)
        for at in range(0, len(features), BLOCK):
            columns = np.ascontiguousarray(features[at : at + BLOCK].T)
            block = columns[self.operands[0]]
            for operands, operations in zip(self.operands[1:], self.operations, strict=True):
                for number, operation in enumerate(OPERATIONS):
                    chosen = np.flatnonzero(operations == number)
                    with np.errstate(all="ignore"):
                        block[chosen] = operation(block[chosen], columns[operands[chosen]])
            values[at : at + BLOCK] = block.clip(-1e30, 1e30).T
        return values

    def transform(self, rows: FeatureRows) -> FeatureRows:
        return rows.with_features(self.values(rows.matrix))


def _numbers(sample: Array, levels: list[int]) -> Array:
    """The features that are neither categories nor flags."""
    varied = np.array([count_distinct(values) > 2 for values in sample.T])
    return np.flatnonzero(varied & (np.array(levels) == 0))
