"""Ratios, products, sums and differences of numbers. A tree needs many splits to follow any of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np

from outfold_tasks.features.additive import additive_fit
from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.operations import ADD, DIVIDE, MULTIPLY, NOTHING, SUBTRACT
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array, count_distinct

if TYPE_CHECKING:
    from outfold_tasks.features.formulas import Formulas

MAX_NUMBERS, MAX_KEPT = 12, 14
MIN_VALUES = 10
SAMPLE = 8000


@dataclass(frozen=True)
class Ratios(Transformer):
    """Two features that are never negative are divided or multiplied; others are subtracted or added."""

    slow_import = "outfold_tasks.features.formulas"

    pairs: Array  # [combination, 2] features
    signs: Array  # [combination] -1 to divide or subtract
    spreads: Array  # [feature]
    sizes: Array  # [feature] marks those that are never negative

    def values(self, features: Array) -> Array:
        """[row, combination]."""
        return self._formulas.values(features)

    def transform(self, rows: FeatureRows) -> FeatureRows:
        return rows.with_matrix(self._formulas.appended(rows.matrix))

    @cached_property
    def _formulas(self) -> "Formulas":
        from outfold_tasks.features.formulas import Formulas  # imports numba

        scaled = np.where(self.signs < 0, DIVIDE, MULTIPLY)
        shifted = np.where(self.signs < 0, SUBTRACT, ADD)
        first = np.where(self.sizes[self.pairs].all(1), scaled, shifted)
        operations = np.stack([first, np.full_like(first, NOTHING)])
        return Formulas(self.pairs.T[[0, 1, 1]], operations, self.spreads)

    @classmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]:
        """Those that best explain what the features leave unexplained when they are taken one at a time."""
        sample = slice(None, None, 1 + len(fold.index) // SAMPLE)
        matrix, labels = fold.all_features[fold.index[sample]], fold.centred_labels[sample]
        levels = fold.levels
        effects, residuals = additive_fit(matrix, levels, labels)
        many = [
            at
            for at, v in enumerate(matrix.T)
            if not levels[at] and count_distinct(v) >= MIN_VALUES
        ]
        numbers = sorted(many, key=lambda at: -effects[at].var())[:MAX_NUMBERS]
        spreads = np.ones(len(levels), np.float32)
        spreads[numbers] = np.nanstd(matrix[:, numbers], axis=0, dtype=float)
        pairs = np.array(list(combinations(numbers, 2)) * 2, np.int64).reshape(-1, 2)
        signs = np.repeat(np.array([-1, 1], np.float32), len(pairs) // 2)
        every = cls(pairs, signs, spreads, ~np.ravel((matrix < 0).any(0)))
        gains = [_explained(values, residuals) for values in every.values(matrix).T]
        kept = np.argsort(gains, kind="stable")[-MAX_KEPT:]
        ratios = cls(pairs[kept], signs[kept], spreads, every.sizes)
        return ratios, Derived(ratios.values(fold.features()))


def _explained(values: Array, residuals: Array) -> float:
    return float(additive_fit(values[:, None], [0], residuals)[0].var())
