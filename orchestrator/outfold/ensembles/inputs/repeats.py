"""Rows that repeat far beyond chance. Split across folds, they would let a model score from memory."""

from collections.abc import Callable

import numpy as np

from outfold.columns.features import Features
from outfold_tasks.blocks import in_blocks
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array, count_distinct

MIN_SHARE = 0.01  # of the rows; fewer cannot flatter a score by more than that
BEYOND_CHANCE = 10
MIN_DISTINCT = 50
# More rows than this with the same features and different targets are a segment, not copies.
MAX_COPIES = 20
CONTINUOUS = 100  # distinct values
SAMPLE, MAX_COLUMNS = 20_000, 40
MOST_VARIED = 4  # features


def find_repeats(features: Features, target: Array, live: Array) -> Array | None:
    """A group for each row, shared by its duplicates and by rows of the same text; None if few repeat."""
    index = np.flatnonzero(live)
    texts = (_same_text(bag.hashes()[index]) for bag in features.texts)
    groupings = [_duplicates(features, index, target[live]), *texts]
    if not (repeating := [_without_large(g) for g in groupings if g is not None]):
        return None
    groups = repeating[0] if len(repeating) == 1 else _without_large(_connected(repeating))
    if len(groups) - (groups.max() + 1) < MIN_SHARE * len(groups):
        return None
    of_every_row = np.zeros(len(live), np.int64)
    of_every_row[live] = groups
    return of_every_row


def _duplicates(features: Features, index: Array, target: Array) -> Array | None:
    """Codes for those rows of equal features; None if there are few, or chance explains them."""
    if _few_repeat(_hashes_of_most_varied(features.matrix)[index]):
        return None
    if _few_repeat(hashes := features.rows.hashes()[index]):
        return None
    matrix, alike = features.rows.identities(), _codes(hashes)
    identical = _joint(alike, _codes(target))
    places = [features.sources.index(name) for name in dict.fromkeys(features.sources)]

    def columns(rows: Array | slice) -> list[Array]:
        return list(matrix[index[rows]][:, places].T)

    if _beyond_chance(alike, columns):
        return np.where(_sizes(alike) <= MAX_COPIES, alike, len(alike) + identical)
    # A target that follows from a few codes repeats with them, in new rows too.
    noisy = identical.max() > alike.max()
    numbers = (matrix[index[:SAMPLE], at] for at in places if not features.levels[at])
    continuous = any(count_distinct(values) >= CONTINUOUS for values in numbers)
    if (noisy or continuous) and _beyond_chance(
        identical, lambda rows: [*columns(rows), target[rows]]
    ):
        return identical
    return None


def _hashes_of_most_varied(matrix: Array) -> Array:
    """Rows that differ in a few features are no duplicates, which spares a long table a whole pass."""
    sample = np.sort(matrix[:: 1 + len(matrix) // 1000], axis=0)
    varied = np.argsort((sample[1:] > sample[:-1]).sum(0))[-MOST_VARIED:]
    blocks = (FeatureRows(matrix[rows, varied]) for rows in in_blocks(len(matrix)))
    return np.concatenate([block.hashes() for block in blocks])


def _few_repeat(hashes: Array) -> bool:
    ordered = np.sort(hashes)
    return bool(np.count_nonzero(ordered[1:] == ordered[:-1]) < MIN_SHARE * len(hashes))


def _same_text(hashes: Array) -> Array:
    """Codes for rows of one text, by which a model would know them whatever their other columns."""
    return _codes(np.where(hashes == 0, -1 - np.arange(len(hashes)), _codes(hashes)))


def _without_large(groups: Array) -> Array:
    """A very large group is a segment, which new rows will share, so its rows stand alone."""
    too_large = _sizes(groups) > max(MAX_COPIES, len(groups) / MIN_DISTINCT)
    return _codes(np.where(too_large, -1 - np.arange(len(groups)), groups))


def _connected(groupings: list[Array]) -> Array:
    """Codes for rows that any chain of those groups joins."""
    joined, before = groupings[0], np.zeros(0)
    while not np.array_equal(joined, before):
        before = joined
        for groups in groupings:
            least = np.full(len(groups), len(groups))
            np.minimum.at(least, groups, joined)
            joined = least[groups]
    return joined


def _beyond_chance(codes: Array, columns: Callable[[Array | slice], list[Array]]) -> bool:
    """Compares how often two rows agree with how often their columns would, taken one by one.

    Columns that follow each other, as a town and its region do, agree together. So each column
    counts only given the earlier one that tells most about it (Chow and Liu 1968). `columns` gives
    each one's values in some rows.
    """
    distinct = np.unique(codes, return_index=True)[1]
    if len(distinct) < MIN_DISTINCT:
        return False
    observed = _pairs(codes) / (len(codes) * (len(codes) - 1))
    distinct = distinct[:: 1 + len(distinct) // SAMPLE]
    sample, of_distinct = columns(slice(None, None, 1 + len(codes) // SAMPLE)), columns(distinct)
    shares = [np.bincount(_codes(values)) / len(values) for values in sample]
    alone = np.array([share @ share for share in shares])
    chance, earlier = 1.0, list[tuple[Array, int]]()
    for at in np.argsort(alone, kind="stable")[:MAX_COLUMNS]:
        column = _codes(of_distinct[at])
        given = (_pairs(_joint(other, column)) / pairs for other, pairs in earlier if pairs)
        chance *= max([alone[at], *given])
        if BEYOND_CHANCE * chance < observed:
            return True
        earlier.append((column, _pairs(column)))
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
