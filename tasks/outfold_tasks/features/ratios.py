"""Ratios, products, sums and differences of numbers. A tree needs many splits to follow any of them."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from outfold_tasks.features.additive import backfit, bin_means, bins_of
from outfold_tasks.features.fold import Fold
from outfold_tasks.values import Array

MOST_NUMBERS, MOST_KEPT = 12, 14
FEWEST_VALUES = 10
SAMPLE = 8000


@dataclass(frozen=True)
class Ratios:
    """Two features that are never negative are divided or multiplied; others are subtracted or added."""

    pairs: Array  # [combination, 2] features
    signs: Array  # [combination] -1 to divide or subtract
    spreads: Array  # [feature]
    sizes: Array  # [feature] marks those that are never negative

    def values(self, features: Array) -> Array:
        """[row, combination]."""
        first, second = (features[:, own] / self.spreads[own] for own in self.pairs.T)
        with np.errstate(all="ignore"):
            scaled = np.where(self.signs < 0, first / second, first * second)
            shifted = first + self.signs * second
        return np.asarray(
            np.where(self.sizes[self.pairs].all(1), scaled, shifted).clip(-1e30, 1e30)
        )


def fit_ratios(fold: Fold) -> Ratios:
    """Those that best explain what the features leave unexplained when they are taken one at a time."""
    sample = slice(None, None, 1 + len(fold.index) // SAMPLE)
    features, labels = fold.all_features[fold.index[sample]], fold.centred_labels[sample]
    levels = fold.levels
    effects, residuals = backfit(features, levels, labels)
    many = [
        at
        for at, v in enumerate(features.T)
        if not levels[at] and len(np.unique(v)) >= FEWEST_VALUES
    ]
    numbers = sorted(many, key=lambda at: -effects[at].var())[:MOST_NUMBERS]
    spreads = np.ones(len(levels), np.float32)
    spreads[numbers] = np.nanstd(features[:, numbers], axis=0, dtype=float)
    pairs = np.array(list(combinations(numbers, 2)) * 2, np.int64).reshape(-1, 2)
    signs = np.repeat(np.array([-1, 1], np.float32), len(pairs) // 2)
    every = Ratios(pairs, signs, spreads, ~np.ravel((features < 0).any(0)))
    gains = [bin_means(bins_of(values, 0), residuals).var() for values in every.values(features).T]
    kept = np.argsort(gains, kind="stable")[-MOST_KEPT:]
    return Ratios(pairs[kept], signs[kept], spreads, every.sizes)
