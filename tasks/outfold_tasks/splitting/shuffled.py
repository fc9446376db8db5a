"""Folds at random, of rows or of whole groups. Each stratum is shared evenly."""

from typing import Self

import numpy as np

from outfold_tasks.splitting.base import SplitKeys, Splitter
from outfold_tasks.splitting.given import in_turn
from outfold_tasks.values import Array


class Shuffled(Splitter):
    is_random = True

    @classmethod
    def split(cls, keys: SplitKeys, count: int, rng: np.random.Generator) -> Self:
        live, folds = keys.live, in_turn(keys.live, count)
        if keys.strata is None:
            folds[live] = rng.permutation(folds[live])
        else:
            order = np.lexsort((rng.random(live.sum()), keys.strata[live]))
            folds[np.flatnonzero(live)[order]] = np.arange(len(order)) % count
        return cls(folds, keys)


class Grouped(Splitter):
    needs = ("groups",)
    is_random = True

    @classmethod
    def split(cls, keys: SplitKeys, count: int, rng: np.random.Generator) -> Self:
        """Puts each group, the largest first, in the fold that has least of its stratum so far.

        A group's stratum is the rarest among its rows.
        """
        groups, live, strata = keys.groups, keys.live, keys.strata
        assert groups is not None
        present, member, sizes = np.unique(groups[live], return_inverse=True, return_counts=True)
        order = np.lexsort((rng.random(len(sizes)), -sizes))
        rarity = np.zeros(len(present), np.int64)
        if strata is not None:
            commonest_first = np.argsort(-np.bincount(strata[live]), kind="stable")
            np.maximum.at(rarity, member, np.argsort(commonest_first)[strata[live]])
        fold_of_group, totals = np.zeros(groups.max() + 1, np.int64), np.zeros(count, np.int64)
        for stratum in np.unique(rarity)[::-1]:
            chosen = order[rarity[order] == stratum]
            emptiest, rows = np.argsort(totals, kind="stable"), np.zeros(count, np.int64)
            for alike in np.split(chosen, np.flatnonzero(np.diff(sizes[chosen])) + 1):
                places = _dealt(rows, int(sizes[alike[0]]), len(alike))
                fold_of_group[present[alike]] = emptiest[places]
                rows += sizes[alike[0]] * np.bincount(places, minlength=count)
            totals[emptiest] += rows
        return cls(fold_of_group[groups], keys)


def _dealt(rows: Array, size: int, groups: int) -> Array:
    """For each of so many groups of one size in turn, the first of the folds with fewest `rows`."""
    turns = min(groups, (groups - 1) // len(rows) + 2 + int(np.ptp(rows)) // size)
    order = np.argsort((rows[:, None] + size * np.arange(turns)).ravel(), kind="stable")
    return order[:groups] // turns
