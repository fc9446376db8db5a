"""How category codes reach a learner. Everything here is fitted on the training rows alone.

A category column arrives as each level's rank in sorted order, with NaN for missing or unseen.
An encoding is a table a column, from code to value, whose last entry is for NaN.
"""

import numpy as np

from outfold_tasks.features.fold import Fold
from outfold_tasks.values import Array

Encoding = list[Array | None]  # None for a column that stays as it is

# Splitting on rare levels fits noise, and on thousands of them is slow.
MAX_LEVELS = 200
MIN_ROWS = 5
MANY_LEVELS = 24  # with fewer, even a rare level is kept
PRIOR_ROWS = 10  # at the mean of all, added to each level's own


def slots(codes: Array, levels: int) -> Array:
    return np.where(np.isnan(codes), levels, codes).astype(np.intp)


def common_levels(
    codes: Array, levels: int, most: int = MAX_LEVELS, fewest_rows: int = MIN_ROWS
) -> Array:
    """Renumbers the common levels from 0. The others become missing."""
    counts = np.bincount(slots(codes, levels), minlength=levels + 1)[:-1]
    kept = np.argsort(-counts, kind="stable")[:most]
    if levels > MANY_LEVELS:
        kept = kept[counts[kept] >= fewest_rows]
    kept = np.sort(kept[counts[kept] > 0])
    table = np.full(levels + 1, np.nan, np.float32)
    table[kept] = np.arange(len(kept))
    return table


def contrast(slot: Array, fold: Fold) -> Array:
    """[training row] the centred label. Of several classes, the mix in which the levels differ most."""
    centred, weights = fold.centred_labels, fold.weights
    if centred.shape[1] == 1:
        return centred[:, 0]
    totals = np.array([np.bincount(slot, weights * column) for column in centred.T]).T
    spread = totals / np.sqrt(np.bincount(slot, weights) + PRIOR_ROWS)[:, None]
    return np.asarray(centred @ np.linalg.svd(spread, full_matrices=False)[2][0])


def target_means(codes: Array, levels: int, fold: Fold) -> tuple[Array, Array]:
    """Each level's shrunken mean target, and that value for each training row.

    With many levels a row would recognise its own target in the mean, so its value then comes from
    the other inner folds.
    """
    slot, weights = slots(codes, levels), fold.weights
    centred = contrast(slot, fold)
    cells, shape = fold.parts * (levels + 1) + slot, (fold.parts.max() + 1, levels + 1)
    counts = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
    sums = np.bincount(cells, weights * centred, shape[0] * shape[1]).reshape(shape)
    table = sums.sum(0) / (counts.sum(0) + PRIOR_ROWS)
    if levels <= 12:
        return table.astype(np.float32), table[slot]
    without_own_part = (sums.sum(0) - sums) / (counts.sum(0) - counts + PRIOR_ROWS)
    return table.astype(np.float32), without_own_part[fold.parts, slot]


def fit_encoding(fold: Fold, categories: str) -> tuple[Array, Encoding]:
    """The encoded training features, and the tables that encode other rows."""
    features = fold.features()
    tables: Encoding = [None] * len(fold.levels)
    for column, levels in enumerate(fold.levels):
        if not levels or categories == "rank":
            continue
        codes = features[:, column]
        if categories == "native":
            table = common_levels(codes, levels)
            encoded = table[slots(codes, levels)]
        else:
            table, encoded = target_means(codes, levels, fold)
        features[:, column], tables[column] = encoded, table
    return features, tables


class Lookup:
    """An encoding's tables end to end, so that one step reads them all."""

    def __init__(self, encoding: Encoding) -> None:
        tables = [table for table in encoding if table is not None]
        self.columns = np.flatnonzero([table is not None for table in encoding])
        self._values = np.concatenate([np.zeros(0, np.float32), *tables])
        self._levels = np.array([len(table) - 1 for table in tables], np.float32)
        self._starts = np.cumsum([0, *map(len, tables)])[:-1]

    def __call__(self, features: Array) -> Array:
        """[row, column that has a table]. fmin sends NaN to the last entry."""
        slot = np.fmin(features[:, self.columns], self._levels).astype(np.intp)
        return np.asarray(self._values.take(slot + self._starts))

    def encoded(self, features: Array) -> Array:
        if not len(self.columns):
            return features
        encoded = features.copy()
        for at in range(0, len(features), 2048):  # in blocks that fit the processor's cache
            encoded[at : at + 2048, self.columns] = self(features[at : at + 2048])
        return encoded
