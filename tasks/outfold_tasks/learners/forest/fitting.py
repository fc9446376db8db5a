"""Fitting a forest, a tree a round, and averaging its trees."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.features.categories import Encoding, Lookup, fit_encoding
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners import traversal
from outfold_tasks.learners.forest.tree import grow, split_gain
from outfold_tasks.learners.traversal import LEAF
from outfold_tasks.metrics.links import LINKS
from outfold_tasks.model_spec import Params
from outfold_tasks.values import Array

MISSING = -2e30  # below every number, so that a split can set those rows apart
MAX_LEAVES = 10_000  # about, in a tree; leaves hold more rows to keep to it
MAX_TRIES = 16
MANY_LEVELS = 32
PRIOR_SHARE = 0.02  # of the overall mean, so that no chance or rate is 0
BLOCK = 65_536

make_inlinable(split_gain)
make_inlinable(traversal.walk)
grow_tree, find_leaves = compiled(grow, "grow"), compiled(traversal.find_leaves, "find_leaves")


@dataclass(frozen=True)
class Tree:
    features: Array  # [node]
    thresholds: Array  # [node]
    values: Array  # [leaf, output]

    @cached_property
    def _nodes(self) -> traversal.Nodes:
        tests = np.where(self.features == LEAF, LEAF, 4 * self.features)
        return traversal.nodes_of(np.array([0, len(tests)]), tests, self.thresholds)

    def outputs(self, inputs: Array) -> Array:
        """[row, output]."""
        nodes = np.empty(len(inputs), np.int64)
        find_leaves(self._nodes, 0, inputs, nodes)
        splits_before = self._nodes.lefts[nodes] // 2
        return np.asarray(self.values[nodes - splits_before])


@dataclass(frozen=True)
class SavedForest:
    encoding: Encoding
    large: list[int]  # categories that are also given by rank, which tells their levels apart
    median: bool  # over the trees, and not the mean
    link: str
    mean: Array | None  # of the labels, if outputs are margins that start from it
    trees: list[Tree]

    def inputs(self, features: Array, encoded: Array | None = None) -> Array:
        encoded = Lookup(self.encoding).encoded(features) if encoded is None else encoded
        inputs = np.ascontiguousarray(np.hstack([encoded, features[:, self.large]]))
        return np.asarray(np.nan_to_num(inputs, nan=MISSING))

    def outputs(self, rounds: int, features: Array) -> Array:
        blocks = (self.inputs(features[at : at + BLOCK]) for at in range(0, len(features), BLOCK))
        trees = self.trees[:rounds]
        return np.concatenate([self.combined([t.outputs(rows) for t in trees]) for rows in blocks])

    def combined(self, by_tree: list[Array]) -> Array:
        centre = (
            np.median(by_tree, axis=0) if self.median else np.mean(by_tree, axis=0, dtype=float)
        )
        if self.mean is not None:
            forward = LINKS[self.link].forward
            centre = forward(centre + PRIOR_SHARE * (self.mean - centre)) - forward(self.mean)
        return np.asarray(centre[:, 0] if centre.shape[1] == 1 else centre, np.float32)


class ForestFit:
    def __init__(self, params: Params, fold: Fold, held_out: Array, seed: int) -> None:
        objective, self._rng = fold.objective, np.random.default_rng(seed)
        self._level, self._weights = objective.level, fold.weights
        self._labels = objective.labels.reshape(len(fold.index), -1)
        encoded, tables = fit_encoding(fold, "target")
        large = [at for at, levels in enumerate(fold.levels) if levels > MANY_LEVELS]
        mean = np.average(self._labels, axis=0, weights=self._weights).clip(1e-9)
        start = None if objective.decoder.start is None else mean
        self._saved = SavedForest(
            tables, large, self._level is not None, objective.decoder.link, start, []
        )
        self._columns = np.ascontiguousarray(self._saved.inputs(fold.features(), encoded).T)
        self._weighted = np.ascontiguousarray(fold.centred_labels.T * self._weights, np.float32)
        self._by_label = np.argsort(self._labels[:, 0], kind="stable").astype(np.uint32)
        self._tries = int(np.clip(params["features"] * len(self._columns), 1, MAX_TRIES))
        self._min_leaf_rows = max(int(params["leaf_rows"]), len(fold.index) // (2 * MAX_LEAVES))
        if self._level is not None:  # a leaf must have rows past its quantile
            tail = float(np.minimum(self._level, 1 - self._level).min())
            self._min_leaf_rows = max(self._min_leaf_rows, round(1 / tail) - 1)
        self._held_out, self._by_tree = self._saved.inputs(held_out), list[Array]()

    def advance(self) -> None:
        rows = self._by_label.copy()
        max_nodes = 2 * len(rows) // self._min_leaf_rows + 1
        spans = np.empty((max_nodes, 2), np.int64)
        features, thresholds = np.empty(max_nodes, np.int32), np.zeros(max_nodes, np.float32)
        data = self._columns, self._weighted, self._weights, rows, rows.copy()
        nodes = spans, features, thresholds
        count = grow_tree(*data, self._rng.random(20_011), self._tries, self._min_leaf_rows, *nodes)
        leaves = spans[:count][features[:count] == LEAF]
        tree = Tree(features[:count].copy(), thresholds[:count].copy(), self._values(rows, leaves))
        self._saved.trees.append(tree)
        self._by_tree.append(tree.outputs(self._held_out))

    def _values(self, rows: Array, leaves: Array) -> Array:
        """[leaf, output] the mean or the quantile of each span of `rows`, which is sorted by label."""
        (first, end), labels, weights = leaves.T, self._labels[rows], self._weights[rows]
        before = np.append(0, np.cumsum(weights, dtype=float))
        totals = before[end] - before[first]
        if self._level is None:
            sums = np.cumsum(labels * weights[:, None], axis=0, dtype=float)
            sums = np.vstack([0 * sums[0], sums])
            return np.asarray((sums[end] - sums[first]) / totals[:, None], np.float32)
        # Either side of the level, so that a median of two rows lies between them.
        sides = (before[first] + np.outer(self._level + nudge, totals) for nudge in (-1e-4, 1e-4))
        places = ((np.searchsorted(before, side) - 1).clip(first, end - 1).T for side in sides)
        low, high = (np.take_along_axis(labels, at, axis=0) for at in places)
        return np.asarray((low + high) / 2)

    def checkpoint(self) -> Array:
        return self._saved.combined(self._by_tree)

    def save(self, checkpoints: list[int]) -> SavedForest:
        return replace(self._saved, trees=self._saved.trees[: max(checkpoints)])
