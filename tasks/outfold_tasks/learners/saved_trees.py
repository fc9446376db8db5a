"""Boosted trees as plain arrays. Predicting with them needs no library of trees."""

from dataclasses import dataclass, replace

import numpy as np

from outfold_tasks.features.encoder import Encoder
from outfold_tasks.learners.traversal import CATEGORY, LEAF
from outfold_tasks.values import Array


@dataclass(frozen=True)
class SavedTrees:
    """Its last four arrays are those of `traversal.Nodes`."""

    encoder: Encoder
    link: str
    base: Array  # [output] the margin before any tree
    trees_a_round: int
    starts: Array
    tests: Array
    values: Array
    sets: Array

    def first(self, rounds: int) -> "SavedTrees":
        starts = self.starts[: rounds * self.trees_a_round + 1]
        tests, values = self.tests[: starts[-1]], self.values[: starts[-1]]
        sets = self.sets[: np.count_nonzero((tests != LEAF) & (tests % 4 == CATEGORY))]
        return replace(self, starts=starts, tests=tests, values=values, sets=sets)
