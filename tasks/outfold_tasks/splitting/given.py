"""Folds that the user has fixed: by a column, or by the rows' order."""

from typing import Self

import numpy as np

from outfold_tasks.splitting.base import SplitKeys, Splitter
from outfold_tasks.values import Array


class Given(Splitter):
    needs = ("given",)

    @classmethod
    def split(cls, keys: SplitKeys, count: int, rng: np.random.Generator) -> Self:
        assert keys.given is not None
        return cls(keys.given, keys)


class Modulo(Splitter):
    @classmethod
    def split(cls, keys: SplitKeys, count: int, rng: np.random.Generator) -> Self:
        return cls(in_turn(keys.live, count), keys)


def in_turn(live: Array, count: int) -> Array:
    """Live row i goes to fold i mod `count`."""
    folds = np.arange(len(live)) % count
    folds[live] = np.arange(live.sum()) % count
    return folds
