"""How category codes reach a learner. Everything here is fitted on the training rows alone.

A category column arrives as each level's rank in sorted order, with NaN for missing or unseen.
An encoding is a table a column, from code to value, whose last entry is for NaN.
"""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.boosting.model import Categories
from outfold_tasks.values import Array, Bundle

# Splitting on rare levels fits noise, and on thousands of them is slow.
MOST_LEVELS = 200
FEWEST_ROWS = 5


@dataclass(frozen=True)
class Rows:
    """The rows that one model trains on."""

    key: tuple[object, ...]  # equal keys mean equal features and weights
    all_features: Array
    index: Array
    levels: list[int]  # a column's number of levels; 0 for a number
    target: Array  # transformed
    weights: Array | None  # their mean is 1
    parts: Array  # inner folds that keep groups whole

    def features(self) -> Array:
        return self.all_features[self.index]


def slots(codes: Array, levels: int) -> Array:
    return np.where(np.isnan(codes), levels, codes).astype(np.intp)


def common_levels(codes: Array, levels: int, most: int = MOST_LEVELS) -> Array:
    """Renumbers the common levels from 0. The others become missing."""
    counts = np.bincount(slots(codes, levels), minlength=levels + 1)[:-1]
    kept = np.argsort(-counts, kind="stable")[:most]
    if levels > 24:
        kept = kept[counts[kept] >= FEWEST_ROWS]
    kept = np.sort(kept[counts[kept] > 0])
    table = np.full(levels + 1, np.nan, np.float32)
    table[kept] = np.arange(len(kept))
    return table


def target_means(codes: Array, levels: int, rows: Rows) -> tuple[Array, Array]:
    """Each level's shrunken mean target, and that value for each training row.

    With many levels a row would recognise its own target in the mean, so its value then comes from
    the other inner folds.
    """
    slot = slots(codes, levels)
    weights = np.ones(len(slot)) if rows.weights is None else rows.weights
    centred = rows.target - np.average(rows.target, weights=weights)
    cells, shape = rows.parts * (levels + 1) + slot, (rows.parts.max() + 1, levels + 1)
    counts = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
    sums = np.bincount(cells, weights * centred, shape[0] * shape[1]).reshape(shape)
    prior_rows = 10
    table = sums.sum(0) / (counts.sum(0) + prior_rows)
    if levels <= 12:
        return table.astype(np.float32), table[slot]
    without_own_part = (sums.sum(0) - sums) / (counts.sum(0) - counts + prior_rows)
    return table.astype(np.float32), without_own_part[rows.parts, slot]


def fit_encoding(rows: Rows, categories: Categories) -> tuple[Array, Bundle]:
    """The encoded training features, and the tables that encode other rows."""
    features, tables = rows.features(), {}
    for column, levels in enumerate(rows.levels):
        if not levels or categories == "rank":
            continue
        codes = features[:, column]
        if categories == "native":
            table = common_levels(codes, levels)
            encoded = table[slots(codes, levels)]
        else:
            table, encoded = target_means(codes, levels, rows)
        features[:, column], tables[f"table{column}"] = encoded, table
    return features, tables


def encode(features: Array, tables: Bundle) -> Array:
    found = {c: tables[f"table{c}"] for c in range(features.shape[1]) if f"table{c}" in tables}
    encoded = features.copy() if found else features
    for at in range(
        0, len(features) * bool(found), 4096
    ):  # in blocks that fit the processor's cache
        block = encoded[at : at + 4096]
        for column, table in found.items():
            block[:, column] = table[slots(block[:, column], len(table) - 1)]
    return encoded
