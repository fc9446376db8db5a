"""Crosses of categories as new features: how often each mix of levels occurs, and its mean target.

A tree needs a split for every level to find such pairs by itself, which many levels do not allow.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.categories import slots, target_means
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.values import Array

MAX_COLUMNS = 9  # those with the most levels
EXTENDED = 4  # the best pairs are also crossed with each third column


@dataclass(frozen=True)
class Cross:
    columns: tuple[int, ...]
    levels: tuple[int, ...]
    keys: Array  # [mix] sorted, of the mixes that occur in training
    means: Array  # [mix], and last for any other
    counts: Array  # likewise


@dataclass(frozen=True)
class Crosses(Transformer):
    cached_rows = 200_000  # they are wide

    crosses: list[Cross]

    @classmethod
    def features_for(cls, model: ModelSpec, fold: Fold) -> list[int] | None:
        """The categories with the most levels."""
        by_levels = np.argsort(-np.array(fold.levels), kind="stable")[:MAX_COLUMNS].tolist()
        chosen = sorted(column for column in by_levels if fold.levels[column] > 2)
        return chosen if chosen and model.categories == "crossed" else None

    @classmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]:
        crosses, values = _fit_crosses(fold, features)
        return cls(crosses), Derived(values)

    def transform(self, rows: FeatureRows) -> FeatureRows:
        return rows.with_features(_cross_values(rows.matrix, self.crosses))


def _fit_crosses(fold: Fold, chosen: list[int]) -> tuple[list[Cross], Array]:
    """The crosses, and their values [training row, 2 x cross], in which no row counts itself."""
    features, fitted = fold.features(), dict[tuple[int, ...], tuple[Cross, Array, Array]]()

    def add(columns: tuple[int, ...]) -> None:
        levels = tuple(fold.levels[column] for column in columns)
        keys, mix, counts = np.unique(
            _keys(features, columns, levels), return_inverse=True, return_counts=True
        )
        means, honest_means = target_means(mix.astype(float), len(keys), fold)
        cross = Cross(columns, levels, keys, means, np.append(counts, 0).astype(np.float32))
        fitted[columns] = cross, honest_means, counts[mix] - 1

    def strength(columns: tuple[int, ...]) -> float:
        honest = fitted[columns][1]
        return float(np.linalg.norm(honest @ fold.centred_labels) / (np.linalg.norm(honest) or 1))

    for columns in (*combinations(chosen, 1), *combinations(chosen, 2)):
        add(columns)
    best = sorted(combinations(chosen, 2), key=strength)[-EXTENDED:]
    for columns in combinations(chosen, 3):
        if any(set(pair) < set(columns) for pair in best):
            add(columns)
    values = [column for _, *both in fitted.values() for column in both]
    return [cross for cross, *_ in fitted.values()], np.array(values, np.float32).T


def _cross_values(features: Array, crosses: list[Cross]) -> Array:
    """[row, 2 x cross]."""
    values = np.empty((2 * len(crosses), len(features)), np.float32)
    for number, cross in enumerate(crosses):
        keys = _keys(features, cross.columns, cross.levels)
        places = np.searchsorted(cross.keys, keys).clip(max=len(cross.keys) - 1)
        pair = np.where(cross.keys[places] == keys, places, len(cross.keys))
        values[2 * number], values[2 * number + 1] = cross.means[pair], cross.counts[pair]
    return values.T


def _keys(features: Array, columns: tuple[int, ...], levels: tuple[int, ...]) -> Array:
    keys = np.zeros(len(features), np.int64)
    for column, count in zip(columns, levels, strict=True):
        keys = keys * (count + 1) + slots(features[:, column], count)
    return keys
