"""Finding each row's leaves. These loops are compiled."""

from typing import NamedTuple

import numpy as np

from outfold_tasks.learners.xgboost.flat_trees import CATEGORY, LEAF, MISSING_RIGHT
from outfold_tasks.values import Array

FEWEST_ROWS, MOST_NODES = 24, 600  # for a sweep to beat a walk


class Nodes(NamedTuple):
    starts: Array  # [tree + 1]
    outputs: Array  # [tree] the one that it adds to
    tests: Array  # [node]
    values: Array
    lefts: Array  # its left child, counted from its tree's root
    sets: Array  # [set, word]


def add_trees(nodes: Nodes, rows: Array, lanes: Array, at: Array, margins: Array) -> None:
    """Adds to `margins` [output, row]. `lanes` [2 x feature, row] and `at` [row] are for its own use."""
    sweeping = len(rows) >= FEWEST_ROWS
    for feature in range(rows.shape[1] if sweeping else 0):
        for row in range(len(rows)):
            value = rows[row, feature]
            lanes[2 * feature, row] = value  # NaN goes left, even of a threshold of -inf
            lanes[2 * feature + 1, row] = np.inf if np.isnan(value) else value
    for tree in range(len(nodes.outputs)):
        first, end = nodes.starts[tree], nodes.starts[tree + 1]
        if sweeping and end - first <= MOST_NODES:
            sweep(nodes, first, end, lanes, at)
        else:
            for row in range(len(rows)):
                at[row] = walk(nodes, first, rows[row])
        values, own = nodes.values[first:end], margins[nodes.outputs[tree]]
        for row in range(len(rows)):
            own[row] += values[np.uint32(at[row])]


def walk(nodes: Nodes, first: int, row: Array) -> int:
    node = first
    while nodes.tests[node] != LEAF:
        value, kind = row[nodes.tests[node] >> 2], nodes.tests[node] & 3
        if kind == CATEGORY:
            bit = 0 if np.isnan(value) else int(value) + 1
            words = nodes.sets[int(nodes.values[node])]
            right = bit >> 5 < len(words) and (words[bit >> 5] >> (bit & 31)) & 1 == 1
        else:
            right = (value >= nodes.values[node]) | (np.isnan(value) & (kind == MISSING_RIGHT))
        node = first + nodes.lefts[node] + right
    return node - first


def sweep(nodes: Nodes, first: int, end: int, lanes: Array, at: Array) -> None:
    """Every split looks at every row. That is more work than a walk, but it fills whole vectors."""
    for row in range(len(at)):
        at[row] = 0
    for node in range(first, end):
        test, threshold = nodes.tests[node], nodes.values[node]
        if test == LEAF:
            continue
        here = np.int32(node - first)
        left = np.int32(nodes.lefts[node])
        right = np.int32(nodes.lefts[node] + 1)
        values = lanes[2 * (test >> 2) + (test & 1)]
        if test & 3 != CATEGORY:
            for row in range(len(at)):
                old, child = at[row], right if values[row] >= threshold else left
                at[row] = child if old == here else old
            continue
        for row in range(len(at)):
            old = at[row]
            at[row] = left if old == here else old
        for word in range(nodes.sets.shape[1]):
            bits = np.uint32(nodes.sets[int(threshold), word])
            for row in range(len(at) if bits else 0):
                old, level = at[row], values[row] if values[row] >= 0 else np.float32(-1)
                bit = np.uint32(np.int32(level) + 1 - 32 * word)
                goes = (bit < np.uint32(32)) & (
                    np.uint32(bits >> (bit & np.uint32(31))) & np.uint32(1) != 0
                )
                at[row] = right if goes & (old == left) else old
