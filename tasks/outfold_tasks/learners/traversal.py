"""Finding each row's leaf in trees that are kept as plain arrays. The loops are compiled.

A tree's nodes are breadth first, so its nth split, from 0, has children 2n + 1 and 2n + 2.
"""

import math
from typing import NamedTuple

import numpy as np

from outfold_tasks.values import Array

# A node's test is LEAF, or 4 x its feature + one of the next three.
LEAF = -1
MISSING_LEFT, MISSING_RIGHT, CATEGORY = range(3)
NO_SETS = np.zeros((0, 1), np.uint32)


class Nodes(NamedTuple):
    starts: Array  # [tree + 1] among the nodes
    tests: Array  # [node]
    values: Array  # [node] a leaf's output, the least number that goes right, or a place in `sets`
    lefts: Array  # [node] its left child, counted from its tree's root
    sets: Array  # [set, word] bits of the categories that go right. Bit 0 is for missing.


def nodes_of(starts: Array, tests: Array, values: Array, sets: Array = NO_SETS) -> Nodes:
    """Copies of fixed types, since each other type would be compiled anew."""
    splits = tests != LEAF
    before = np.cumsum(splits) - splits
    lefts = 2 * (before - np.repeat(before[starts[:-1]], np.diff(starts))) + 1
    return Nodes(
        starts.astype(np.int64),
        tests.astype(np.int32),
        # A sweep takes a missing value for -inf, which must go left of XGBoost's thresholds of -inf.
        values.astype(np.float32).clip(min=np.finfo(np.float32).min),
        lefts.astype(np.int32),
        sets.astype(np.uint32),
    )


def find_leaves(nodes: Nodes, first: int, rows: Array, leaves: Array) -> None:
    """Fills `leaves` [row] for the tree whose root is the node `first`, counting from that root."""
    for row in range(len(rows)):
        leaves[row] = walk(nodes, first, rows[row])


def add_trees(nodes: Nodes, outputs: Array, rows: Array, margins: Array) -> None:
    """Adds each tree's leaves to its one of the `outputs` in `margins` [output, row]."""
    for tree in range(len(outputs)):
        first = nodes.starts[tree]
        for row in range(len(rows)):
            margins[outputs[tree], row] += nodes.values[first + walk(nodes, first, rows[row])]


def walk(nodes: Nodes, first: int, row: Array) -> int:
    node = first
    while nodes.tests[node] != LEAF:
        test = nodes.tests[node]
        right = goes_right(test, nodes.values[node], nodes.sets, row[test >> 2])
        node = first + nodes.lefts[node] + right
    return node - first


def goes_right(test: int, threshold: float, sets: Array, value: float) -> bool:
    if test & 3 == CATEGORY:
        bit = 0 if np.isnan(value) else int(value) + 1
        return bit >> 5 < sets.shape[1] and bool(sets[int(threshold), bit >> 5] >> (bit & 31) & 1)
    return (value >= threshold) | (math.isnan(value) & (test & 3 == MISSING_RIGHT))


def partition(values: Array, threshold: float, rows: Array, spare: Array) -> int:
    """Moves the rows below the threshold to the front, keeping their order. Returns their number."""
    left = right = np.uint32(0)
    for row in rows:
        rows[left] = spare[right] = row
        below = np.uint32(values[row] < threshold)
        left += below
        right += np.uint32(1) - below
    for at in range(right):
        rows[left + at] = spare[at]
    return int(left)
