"""Which fold each row is in. Rows that are not `live` (weight 0) never move a live row."""

import heapq
from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array

# Under a time order, the earliest block is only ever trained on.
NO_FOLD = -1
SIDES, LEAST_KEPT = 3, 2 / 3


def learns_from(folds: Array, fold: int, forward: bool) -> Array:
    """Marks the rows that may inform a prediction for `fold`."""
    return np.asarray(folds < fold if forward else folds != fold)


@dataclass(frozen=True)
class Purge:
    """Folds in time order that also keep groups apart. Each block of time is `sides` folds."""

    groups: Array
    sides: int

    def learns_from(self, folds: Array, fold: int) -> Array:
        """The rows of earlier blocks, but for those whose group is in the fold."""
        earlier = folds // self.sides < fold // self.sides
        return np.asarray(earlier & ~np.isin(self.groups, self.groups[folds == fold]))


def by_time_and_group(
    blocks: Array, groups: Array, live: Array, rng: np.random.Generator
) -> tuple[Array, Purge]:
    """Where groups last long, leaving out all of a block's would leave little, so it is split in three."""
    whole, count = Purge(groups, sides=1), int(blocks.max()) + 1
    kept = (whole.learns_from(blocks, b)[live & (blocks < b)].mean() for b in range(count))
    if min(kept) >= LEAST_KEPT:
        return blocks, whole
    sides = by_group(groups, live, SIDES, rng)
    return np.where(blocks == NO_FOLD, NO_FOLD, blocks * SIDES + sides), Purge(groups, SIDES)


def modulo(live: Array, count: int) -> Array:
    folds = np.arange(len(live)) % count
    folds[live] = np.arange(live.sum()) % count
    return folds


def shuffled(
    live: Array, count: int, rng: np.random.Generator, strata: Array | None = None
) -> Array:
    """Each stratum is dealt out evenly."""
    folds = modulo(live, count)
    if strata is None:
        folds[live] = rng.permutation(folds[live])
    else:
        order = np.lexsort((rng.random(live.sum()), strata[live]))
        folds[np.flatnonzero(live)[order]] = np.arange(len(order)) % count
    return folds


def by_group(
    groups: Array, live: Array, count: int, rng: np.random.Generator, strata: Array | None = None
) -> Array:
    """Whole groups, the largest first, each into the fold that has least of its stratum so far.

    A group's stratum is the rarest among its rows.
    """
    present, member, sizes = np.unique(groups[live], return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(sizes)), -sizes))
    rarity = np.zeros(len(present), np.int64)
    if strata is not None:
        commonest_first = np.argsort(-np.bincount(strata[live]), kind="stable")
        np.maximum.at(rarity, member, np.argsort(commonest_first)[strata[live]])
    fold_of_group, totals = np.zeros(groups.max() + 1, np.int64), np.zeros(count, np.int64)
    for stratum in np.unique(rarity)[::-1]:
        own = order[rarity[order] == stratum]
        smallest = sorted((0, int(total), fold) for fold, total in enumerate(totals))
        for group, size in zip(present[own].tolist(), sizes[own].tolist(), strict=True):
            rows, before, fold = smallest[0]
            fold_of_group[group] = fold
            heapq.heapreplace(smallest, (rows + size, before, fold))
        for rows, _, fold in smallest:
            totals[fold] += rows
    return fold_of_group[groups]


def by_time(times: Array, live: Array, count: int) -> Array:
    """`count` + 1 blocks of about equal size, in time order. Equal times share a block."""
    distinct, sizes = np.unique(times[live], return_counts=True)
    rows_before = np.cumsum(sizes) - sizes
    starts = [0]
    for block in range(1, count + 1):
        even = int(np.abs(rows_before - block * sizes.sum() / (count + 1)).argmin())
        room_for_the_rest = len(distinct) - (count + 1 - block)
        starts.append(min(max(even, starts[-1] + 1), room_for_the_rest))
    return np.searchsorted(distinct[starts[1:]], times, side="right") + NO_FOLD
