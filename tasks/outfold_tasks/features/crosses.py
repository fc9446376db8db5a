"""Crosses of categories as new features: how often each mix of levels occurs, and its mean target.

A tree needs a split for every level to find such pairs by itself, which many levels do not allow.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from outfold_tasks.features.categories import slots, target_means
from outfold_tasks.features.fold import Fold
from outfold_tasks.values import Array

MOST_COLUMNS = 9  # those with the most levels
EXTENDED = 4  # the best pairs are also crossed with each third column
MOST_VALUES = MOST_COLUMNS * (MOST_COLUMNS + 1 + 2 * EXTENDED)


@dataclass(frozen=True)
class Cross:
    columns: tuple[int, ...]
    levels: tuple[int, ...]
    keys: Array  # [mix] sorted, of the mixes that occur in training
    means: Array  # [mix], and last for any other
    counts: Array  # likewise


def fit_crosses(fold: Fold) -> tuple[list[Cross], Array]:
    """The crosses, and their values [training row, 2 x cross], in which no row counts itself."""
    by_levels = np.argsort(-np.array(fold.levels), kind="stable")[:MOST_COLUMNS].tolist()
    chosen = sorted(column for column in by_levels if fold.levels[column] > 2)
    features, found = fold.features(), dict[tuple[int, ...], tuple[Cross, Array, Array]]()

    def add(columns: tuple[int, ...]) -> None:
        levels = tuple(fold.levels[column] for column in columns)
        keys, mix, counts = np.unique(
            _keys(features, columns, levels), return_inverse=True, return_counts=True
        )
        means, honest_means = target_means(mix.astype(float), len(keys), fold)
        cross = Cross(columns, levels, keys, means, np.append(counts, 0).astype(np.float32))
        found[columns] = cross, honest_means, counts[mix] - 1

    def strength(columns: tuple[int, ...]) -> float:
        honest = found[columns][1]
        return float(np.linalg.norm(honest @ fold.centred_labels) / (np.linalg.norm(honest) or 1))

    for columns in (*combinations(chosen, 1), *combinations(chosen, 2)):
        add(columns)
    best = sorted(combinations(chosen, 2), key=strength)[-EXTENDED:]
    for columns in combinations(chosen, 3):
        if any(set(pair) < set(columns) for pair in best):
            add(columns)
    values = [own for _, *both in found.values() for own in both]
    return [own[0] for own in found.values()], np.array(values, np.float32).reshape(
        -1, len(features)
    ).T


def cross_values(features: Array, crosses: list[Cross]) -> Array:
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
