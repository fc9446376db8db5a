"""Finding each row's leaf in trees that are kept as plain arrays. The loops are compiled.

A tree's nodes are breadth first, so its nth split, from 0, has children 2n + 1 and 2n + 2.
"""

from typing import NamedTuple

import numpy as np

from outfold_tasks.values import Array

# A node's test is LEAF, or 4 x its feature + one of the next three.
LEAF = -1
MISSING_LEFT, MISSING_RIGHT, CATEGORY = range(3)
MIN_SWEPT_ROWS, MAX_SWEPT_NODES = 24, 600  # for a sweep to beat a walk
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


def add_trees(
    nodes: Nodes, outputs: Array, rows: Array, lanes: Array, at: Array, margins: Array
) -> None:
    """Adds each tree's leaves to its one of the `outputs` in `margins` [output, row].

    `lanes` [2 x feature, row] and `at` [row] are scratch space.
    """
    sweeping = len(rows) >= MIN_SWEPT_ROWS
    for feature in range(rows.shape[1] if sweeping else 0):
        for row in range(len(rows)):
            value = rows[row, feature]
            lanes[2 * feature, row] = -np.inf if np.isnan(value) else value
            lanes[2 * feature + 1, row] = np.inf if np.isnan(value) else value
    for tree in range(len(outputs)):
        first, end = nodes.starts[tree], nodes.starts[tree + 1]
        if sweeping and end - first <= MAX_SWEPT_NODES:
            sweep(nodes, first, end, lanes, at)
        else:
            find_leaves(nodes, first, rows, at)
        values, totals = nodes.values[first:end], margins[outputs[tree]]
        for row in range(len(rows)):
            totals[row] += values[np.uint32(at[row])]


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
    swept = first
    for node in range(first, end):
        test, threshold = nodes.tests[node], nodes.values[node]
        if test == LEAF or node < swept:
            continue
        here = np.int32(node - first)
        left = np.int32(nodes.lefts[node])
        right = np.int32(nodes.lefts[node] + 1)
        values = lanes[2 * (test >> 2) + (test & 1)]
        if test & 3 != CATEGORY:
            swept = node + 1
            while nodes.tests[swept] == test and nodes.values[swept] == threshold:
                swept += 1
            if swept > node + 1:
                sweep_alike(values, threshold, here, np.uint32(swept - node), left, at)
                continue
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
                old = at[row]
                bit = np.uint32(np.int32(max(values[row], np.float32(-1))) + 1 - 32 * word)
                goes = (bit < np.uint32(32)) & (
                    np.uint32(bits >> (bit & np.uint32(31))) & np.uint32(1) != 0
                )
                at[row] = right if goes & (old == left) else old


def sweep_alike(
    values: Array, threshold: float, first: np.int32, count: np.uint32, left: np.int32, at: Array
) -> None:
    """So many nodes in a row have one split, as a symmetric tree's level has. One pass serves them all."""
    for row in range(len(at)):
        old = at[row]
        place = np.int32(old - first)
        child = np.int32(left + place + place + np.int32(values[row] >= threshold))
        at[row] = child if np.uint32(place) < count else old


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
