"""A blank where training had none acts as a typical value. No learner has learned what else to do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.categories import MANY_LEVELS, MIN_ROWS
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.values import Array

SAMPLE, BLOCK = 2000, 16_384  # rows


@dataclass(frozen=True)
class Imputer(Transformer):
    typical: Array  # [feature] its median or commonest level; NaN where a blank stays blank

    @classmethod
    def features_for(cls, model: ModelSpec, fold: Fold) -> list[int]:
        """Ranks reach the library as they are, as in the recipes that use them."""
        ranked = model.categories == "rank"
        return [at for at, levels in enumerate(fold.levels) if not (levels and ranked)]

    @classmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]:
        blocks = np.array_split(fold.index, 1 + len(fold.index) // BLOCK)
        blanks = np.sum([np.isnan(fold.all_features[rows]).sum(0) for rows in blocks], axis=0)
        sample = np.sort(fold.all_features[fold.index[:: 1 + len(fold.index) // SAMPLE]], axis=0)
        middles = np.count_nonzero(~np.isnan(sample), axis=0) // 2  # NaN sorts last
        typical = np.full(len(fold.levels), np.nan, np.float32)
        for at in (at for at in features if blanks[at] < MIN_ROWS):
            typical[at] = _commonest(fold, at) if fold.levels[at] else sample[middles[at], at]
        return cls(typical), Derived()

    def transform(self, rows: FeatureRows) -> FeatureRows:
        if not np.count_nonzero(blank := np.isnan(rows.matrix)):
            return rows
        matrix = rows.matrix.copy(order="K")
        np.copyto(matrix, self.typical, where=blank)
        return rows.with_matrix(matrix)


def _commonest(fold: Fold, feature: int) -> float:
    """NaN for a large category with rare levels, since an unknown level is then like those."""
    codes, levels = fold.all_features[fold.index, feature], fold.levels[feature]
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=levels)
    has_rare = levels > MANY_LEVELS and ((counts > 0) & (counts < MIN_ROWS)).any()
    return np.nan if has_rare else float(counts.argmax())
