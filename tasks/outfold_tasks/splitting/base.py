"""Which rows each fold may learn from, and on which it is judged."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import ClassVar, Self

import numpy as np

from outfold_tasks.records import OneOfSeveral
from outfold_tasks.splitting import SPLITTERS
from outfold_tasks.values import Array

NO_FOLD = -1  # of a row that is learned from, and never judged


@dataclass(frozen=True)
class SplitKeys:
    """What folds may go by. Each array has a value for every row."""

    live: Array  # False for a row of weight 0, which never moves another
    strata: Array | None = None  # to share evenly
    groups: Array | None = None  # to keep whole
    times: Array | None = None
    given: Array | None = None  # the user's own folds

    def take(self, rows: Array) -> "SplitKeys":
        return SplitKeys(**{name: key[rows] for name, key in vars(self).items() if key is not None})


@dataclass(frozen=True)
class Splitter(OneOfSeveral, ABC):
    """A table's folds. Training, encodings, the search, blending and every score ask it."""

    kinds = SPLITTERS
    needs: ClassVar[tuple[str, ...]] = ()  # the keys that it cannot do without
    is_random: ClassVar[bool] = False  # another draw of it would be as good
    # New rows come after all of these, so one more model, trained on every row, predicts them.
    is_forward: ClassVar[bool] = False

    folds: Array  # [row] the fold that judges it, from 0
    keys: SplitKeys

    @classmethod
    @abstractmethod
    def split(cls, keys: SplitKeys, count: int, rng: np.random.Generator) -> Self:
        """Makes `count` folds."""

    def train_rows(self, fold: int) -> Array:
        """Marks the rows that may inform a prediction for that fold."""
        return np.asarray(self.folds != fold)

    def train_rows_of_all(self, folds: Iterable[int]) -> Array:
        """Marks the rows that every one of those folds may learn from."""
        return reduce(np.logical_and, map(self.train_rows, folds), np.ones(len(self.folds), bool))

    def test_rows(self, fold: int) -> Array:
        return np.asarray(self.folds == fold)

    @cached_property
    def count(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def groups(self) -> Array | None:
        """[row] a number that rows share if they are not independent; None if they all are."""
        return self.keys.groups

    @cached_property
    def clusters(self) -> Array:
        """[row] the independent units, for standard errors."""
        return np.arange(len(self.folds)) if self.groups is None else self.groups

    @property
    def blocks(self) -> Array:
        """[row] its fold, or its block of time if several folds share one."""
        return self.folds

    def take(self, rows: Array) -> Self:
        return replace(self, folds=self.folds[rows], keys=self.keys.take(rows))

    def merged(self, most: int) -> Self:
        """With neighbouring folds joined, so that at most that many are judged."""
        return replace(self, folds=merge(self.folds, most + self.is_forward))

    def unstratified(self) -> Self:
        return replace(self, keys=replace(self.keys, strata=None))

    def reshuffled(self, count: int, rng: np.random.Generator) -> "Splitter":
        """Random folds of the same rows, which keep groups whole."""
        kind = SPLITTERS["shuffle" if self.groups is None else "grouped"]
        return kind.split(replace(self.keys, groups=self.groups), count, rng)

    def further(self, count: int, rng: np.random.Generator) -> "Splitter":
        """Other folds that ask the same question of the same rows."""
        if self.is_forward:
            return self.split(self.keys, count, rng)
        return self.reshuffled(count, rng)


def merge(folds: Array, most: int) -> Array:
    """Renumbers folds from 0 in their order, joining neighbours so that there are at most so many."""
    present, ranks = np.unique(folds, return_inverse=True)
    return np.asarray(ranks * min(len(present), most) // len(present))
