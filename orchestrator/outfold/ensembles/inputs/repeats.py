"""Rows that repeat far beyond chance. Split across folds, they would let a model score from memory."""

import numpy as np

from outfold.columns.features import Features
from outfold_tasks.values import Array

LEAST_SHARE = 0.01  # of the rows; fewer cannot flatter a score by more than that
BEYOND_CHANCE = 10
FEWEST_DISTINCT = 50
# More rows than this with the same features and different targets are a segment, not copies.
MOST_COPIES = 20
CONTINUOUS = 100  # distinct values
SAMPLE, MOST_COLUMNS = 20_000, 40


def find_repeats(features: Features, target: Array, live: Array) -> Array | None:
    """A group for each row, shared by its copies; None if there are few, or chance explains them."""
    matrix = features.rows.identities()
    if not live.all():
        matrix, target = matrix[live], target[live]
    alike = _codes(features.rows.hashes()[live])
    if len(alike) - (alike.max() + 1) < LEAST_SHARE * len(alike):
        return None
    identical = _joint(alike, _codes(target))
    own_values = [features.sources.index(name) for name in dict.fromkeys(features.sources)]
    columns = [matrix[:, at] for at in own_values]

    if _beyond_chance(alike, columns):
        groups = np.where(_sizes(alike) <= MOST_COPIES, alike, len(alike) + identical)
    else:
        # A target that follows from a few codes repeats with them, in new rows too.
        noisy = identical.max() > alike.max()
        numbers = (matrix[:SAMPLE, at] for at in own_values if not features.levels[at])
        continuous = any(len(np.unique(values)) >= CONTINUOUS for values in numbers)
        if not ((noisy or continuous) and _beyond_chance(identical, [*columns, target])):
            return None
        groups = identical
    too_large = _sizes(groups) > max(MOST_COPIES, len(groups) / FEWEST_DISTINCT)
    groups = _codes(np.where(too_large, -1 - np.arange(len(groups)), groups))
    if len(groups) - (groups.max() + 1) < LEAST_SHARE * len(groups):
        return None
    found = np.zeros(len(live), np.int64)
    found[live] = groups
    return found


def _beyond_chance(codes: Array, columns: list[Array]) -> bool:
    """Compares how often two rows agree with how often their columns would, taken one by one.

    Columns that follow each other, as a town and its region do, agree together. So each column
    counts only given the earlier one that tells most about it (Chow and Liu 1968).
    """
    distinct = np.unique(codes, return_index=True)[1]
    if len(distinct) < FEWEST_DISTINCT:
        return False
    observed = _pairs(codes) / (len(codes) * (len(codes) - 1))
    distinct = distinct[:: 1 + len(distinct) // SAMPLE]
    sample = slice(None, None, 1 + len(codes) // SAMPLE)
    shares = [np.bincount(_codes(values[sample])) / len(values[sample]) for values in columns]
    alone = np.array([share @ share for share in shares])
    chance, earlier = 1.0, list[tuple[Array, int]]()
    for at in np.argsort(alone, kind="stable")[:MOST_COLUMNS]:
        own = _codes(columns[at][distinct])
        given = (_pairs(_joint(other, own)) / pairs for other, pairs in earlier if pairs)
        chance *= max([alone[at], *given])
        if BEYOND_CHANCE * chance < observed:
            return True
        earlier.append((own, _pairs(own)))
    return False


def _codes(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _joint(first: Array, second: Array) -> Array:
    return _codes(first * (second.max() + 1) + second)


def _sizes(codes: Array) -> Array:
    return np.asarray(np.bincount(codes)[codes])


def _pairs(codes: Array) -> int:
    """Ordered pairs of different rows that share a code."""
    counts = np.bincount(codes)
    return int(counts @ (counts - 1))
