"""Folds in time order: each learns from earlier blocks of time only."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from outfold_tasks.splitting.base import NO_FOLD, SplitKeys, Splitter, merge
from outfold_tasks.splitting.shuffled import Grouped
from outfold_tasks.values import Array

PERIODS = 60  # rows of one period count as one observation in a standard error
SIDES, MIN_KEPT = 3, 2 / 3


class Forward(Splitter):
    needs: ClassVar[tuple[str, ...]] = ("times",)
    is_forward = True

    @classmethod
    def split(cls, keys: SplitKeys, count: int, rng: np.random.Generator) -> Self:
        return cls(time_blocks(keys, count + 1) + NO_FOLD, keys)

    def train_rows(self, fold: int) -> Array:
        return np.asarray(self.folds < fold)

    @cached_property
    def groups(self) -> Array:
        return time_blocks(self.keys, PERIODS)


@dataclass(frozen=True)
class ForwardByGroup(Splitter):
    """For new groups in the future: a fold learns from earlier rows of other groups."""

    needs = ("times", "groups")
    is_forward = True

    sides: int = 1  # folds in each block of time

    @classmethod
    def split(cls, keys: SplitKeys, count: int, rng: np.random.Generator) -> Self:
        """Where groups last long, leaving out all of a block's would leave little, so it is split."""
        blocks = time_blocks(keys, count + 1) + NO_FOLD
        whole = cls(blocks, keys)
        kept = (whole.train_rows(b)[keys.live & (blocks < b)].mean() for b in range(whole.count))
        if min(kept, default=1) >= MIN_KEPT:
            return whole
        sides = Grouped.split(replace(keys, strata=None), SIDES, rng).folds
        return cls(np.where(blocks == NO_FOLD, NO_FOLD, blocks * SIDES + sides), keys, SIDES)

    def train_rows(self, fold: int) -> Array:
        same_group = np.isin(self.clusters, self.clusters[self.test_rows(fold)])
        return np.asarray((self.blocks < fold // self.sides) & ~same_group)

    @property
    def blocks(self) -> Array:
        return self.folds // self.sides

    def merged(self, most: int) -> Self:
        blocks = merge(self.blocks, most + 1)
        return replace(self, folds=blocks * self.sides + self.folds % self.sides)


def time_blocks(keys: SplitKeys, count: int) -> Array:
    """[row] its block, of at most `count` of about equal size. Equal times share a block."""
    assert keys.times is not None
    distinct, sizes = np.unique(keys.times[keys.live], return_counts=True)
    count, rows_before = min(count, len(distinct)), np.cumsum(sizes) - sizes
    starts = [0]
    for block in range(1, count):
        even = int(np.abs(rows_before - block * sizes.sum() / count).argmin())
        room_for_the_rest = len(distinct) - (count - block)
        starts.append(min(max(even, starts[-1] + 1), room_for_the_rest))
    return np.searchsorted(distinct[starts[1:]], keys.times, side="right")
