"""Boosted trees padded to one depth, so that a leaf's number is the bits of its path.

The loops are compiled. A few rows walk down all the trees at once. Many rows are swept a block at a
time, with one bit for each: every distinct condition is tested once, and a split is then three
operations on one vector for the whole block. Both add the same leaves in the same order.
"""

from typing import NamedTuple

import numpy as np

from outfold_tasks.features.categories import Encoding
from outfold_tasks.learners.traversal import CATEGORY, LEAF, MISSING_RIGHT, Nodes, goes_right
from outfold_tasks.values import Array, aligned
from outfold_tasks.vector_maths import TABLE_PADDING, Vector, category_values, look_up
from outfold_tasks.vectors import LANES, item, load, load_first, spread, store, where

BITS = 32  # of a lane. Bit b of lane l is for row b * LANES + l of the block.
BLOCK = BITS * LANES
# Deeper trees are padded only while that multiplies their nodes by no more than so much.
ALWAYS_PADDED, MAX_DEPTH, MAX_PADDING = 8, 14, 32
NEVER = int(np.float32(np.nan).view(np.uint32))  # as a condition's key: no number passes it


class CompleteTrees(NamedTuple):
    depth: int
    is_symmetric: bool  # in each tree, a level has one condition
    tests: Array  # [condition] sorted, as in `Nodes`
    thresholds: Array  # [condition]
    sets: Array
    splits: Array  # their conditions; for each level in turn, [tree, node]
    leaves: Array  # [tree, leaf], flat
    outputs: Array  # [tree] the one that it adds to
    tables: Array  # those of the categories' encoding, end to end
    table_starts: Array  # [feature + 1], up to the last feature that is tested


def completed(nodes: Nodes, outputs: Array, encoding: Encoding) -> CompleteTrees | None:
    """None if the trees are too deep. Below a leaf, every node is that leaf."""
    are_splits, roots = nodes.tests != LEAF, nodes.starts[:-1]
    distinct, of_node, never = _conditions(nodes, are_splits)
    lefts = nodes.lefts + np.repeat(roots, np.diff(nodes.starts))
    lefts = np.where(are_splits, lefts, np.arange(len(lefts)))
    children = np.stack([lefts, lefts + are_splits], axis=1)
    level, levels = roots[:, None], list[Array]()
    while ((conditions := of_node.take(level)) != never).any():
        levels.append(conditions)
        is_sparse = len(levels) > ALWAYS_PADDED and 4 * level.size > MAX_PADDING * len(lefts)
        if is_sparse or len(levels) > MAX_DEPTH:
            return None
        level = children.take(level, axis=0).reshape(len(roots), -1)
    if is_symmetric := all((conditions == conditions[:, :1]).all() for conditions in levels):
        levels = [conditions[:, 0] for conditions in levels]
    features = 1 + int(nodes.tests.max(initial=0)) // 4  # format 2 had no tables for crosses
    encoding = [*encoding, *[None] * features][:features]
    tables = [np.zeros(0) if table is None else table for table in encoding]
    return CompleteTrees(
        len(levels),
        is_symmetric,
        (distinct >> 32).astype(np.int32),
        distinct.astype(np.uint32).view(np.float32),
        nodes.sets,
        np.concatenate([np.zeros(0, np.int32), *map(np.ravel, levels)]),
        _for_look_up([nodes.values.take(level).ravel()]),
        outputs,
        _for_look_up(tables),
        np.cumsum([0, *map(len, tables)], dtype=np.int64),
    )


def _conditions(nodes: Nodes, are_splits: Array) -> tuple[Array, Array, int]:
    """The sorted keys of the distinct conditions, each node's place among them, and that of NEVER."""
    tests, values = nodes.tests[are_splits], nodes.values[are_splits]
    keys = np.append(tests.astype(np.int64) << 32 | values.view(np.uint32), NEVER)
    distinct, places = np.unique(keys, return_inverse=True)
    of_node = np.full(len(are_splits), places[-1], np.int32)
    of_node[are_splits] = places[:-1]
    return distinct, of_node, int(places[-1])


def _for_look_up(tables: list[Array]) -> Array:
    size = sum(map(len, tables))
    joined = aligned(size + TABLE_PADDING, kind=np.float32)
    np.concatenate(tables, out=joined[:size])
    return joined


def walk(trees: CompleteTrees, columns: Array, cells: Array, paths: Array, margins: Array) -> None:
    """Adds to `margins` [output, row]. `cells` [feature + LANES] and `paths` [tree] are scratch space.

    No tree's step waits for another's, so the processor fetches many nodes at once.
    """
    for row in range(columns.shape[1]):
        for feature in range(len(trees.table_starts) - 1):  # a store spills into those to come
            store(cells, feature, _encoded(trees, columns, feature, row))
        for tree in range(len(paths)):
            paths[tree] = 0
        first, width = 0, 1
        for _ in range(trees.depth):
            for tree in range(len(paths)):
                path = paths[tree]
                condition = item(trees.splits, first + tree * width + (path & (width - 1)))
                test, threshold = item(trees.tests, condition), item(trees.thresholds, condition)
                right = goes_right(test, threshold, trees.sets, item(cells, test >> 2))
                paths[tree] = 2 * path + right
            first, width = first + len(paths) * width, 1 if trees.is_symmetric else 2 * width
        for tree in range(len(paths)):
            leaf = item(trees.leaves, (tree << trees.depth) + paths[tree])
            margins[np.uint32(trees.outputs[tree]), row] += leaf


class Scratch(NamedTuple):
    """Each is a number of vectors."""

    values: Array  # of one feature, for the block
    levels: Array  # [missing + level] the rows that have it, of one category
    passing: Array  # [condition] the rows that go right
    reaching: Array  # [node] the rows that reach it, in one tree; the root is node 1
    turns: Array  # [level] the rows that go right there, in one tree


def scratch_for(trees: CompleteTrees) -> Scratch:
    counts = BITS * trees.sets.shape[1], len(trees.tests), 2 << trees.depth, trees.depth
    masks = (aligned(count * LANES, kind=np.int32) for count in counts)
    return Scratch(aligned(BLOCK, kind=np.float32), *masks)


def sweep(trees: CompleteTrees, columns: Array, scratch: Scratch, margins: Array) -> None:
    """Adds to `margins` [output, row], which has whole blocks of rows."""
    count, depth = len(trees.outputs), trees.depth
    for row in range(0, columns.shape[1], BLOCK):
        _test_conditions(trees, columns, row, scratch)
        store(scratch.reaching, LANES, -1)
        for tree in range(count):
            for level in range(depth):
                if trees.is_symmetric:
                    turns = load(scratch.passing, item(trees.splits, level * count + tree) * LANES)
                else:
                    first = count * ((1 << level) - 1) + (tree << level)
                    turns = _split_level(trees.splits, first, 1 << level, scratch)
                store(scratch.turns, level * LANES, turns)
            at = trees.outputs[tree] * margins.shape[1] + row
            if depth <= 8:  # written twice, so that each is compiled for its constant
                _add_leaves(trees, tree, scratch.turns, 8, margins, at)
            else:
                _add_leaves(trees, tree, scratch.turns, 16, margins, at)


def _encoded(trees: CompleteTrees, columns: Array, feature: int, row: int) -> Vector:
    """Of the rows from that one on."""
    values = load_first(columns, feature * columns.shape[1] + row, columns.shape[1] - row)
    start = item(trees.table_starts, feature)
    size = item(trees.table_starts, feature + 1) - start
    return category_values(trees.tables, start, size, values) if size else values


def _test_conditions(trees: CompleteTrees, columns: Array, row: int, scratch: Scratch) -> None:
    before = LEAF
    for condition in range(len(trees.tests)):
        test, threshold = trees.tests[condition], trees.thresholds[condition]
        if test != before:
            before, missing = test, np.inf if test & 3 == MISSING_RIGHT else -np.inf
            for at in range(0, BLOCK, LANES):
                values = _encoded(trees, columns, test >> 2, row + at)
                store(scratch.values, at, where(values == values, values, missing))
            if test & 3 == CATEGORY:
                _sort_into_levels(scratch)
        passing = spread(0)
        if test & 3 == CATEGORY:
            for word in range(trees.sets.shape[1]):
                members, at = np.int64(trees.sets[int(threshold), word]), word * BLOCK
                while members:
                    passing = passing | (load(scratch.levels, at) & -(members & 1))
                    members, at = members >> 1, at + LANES
        else:
            for bit in range(BITS):
                passes = load(scratch.values, bit * LANES) >= threshold
                passing = where(passes, passing | (1 << bit), passing)
        store(scratch.passing, condition * LANES, passing)


def _sort_into_levels(scratch: Scratch) -> None:
    for at in range(0, len(scratch.levels), LANES):
        store(scratch.levels, at, 0)
    for row in range(BLOCK):
        at = int(max(scratch.values[row], -1) + 1) * LANES + row % LANES
        if at < len(scratch.levels):  # a later level is in no set
            scratch.levels[at] |= 1 << row // LANES


def _split_level(splits: Array, first: int, width: int, scratch: Scratch) -> Vector:
    """Sends on the rows that reach a level's nodes. Returns those that go right."""
    turns = spread(0)
    for node in range(width, 2 * width):
        reaching = load(scratch.reaching, node * LANES)
        right = reaching & load(scratch.passing, item(splits, first + node - width) * LANES)
        store(scratch.reaching, 2 * node * LANES, reaching ^ right)
        store(scratch.reaching, (2 * node + 1) * LANES, right)
        turns = turns | right
    return turns


def _add_leaves(
    trees: CompleteTrees, tree: int, turns: Array, field: int, margins: Array, at: int
) -> None:
    """A lane is cut into fields of so many bits, each of which collects one row's path."""
    ones, size = 0xFFFFFFFF // ((1 << field) - 1), 1 << trees.depth
    for shift in range(field):
        paths = spread(0)
        for level in range(trees.depth):
            paths = (paths + paths) | ((load(turns, level * LANES) >> shift) & ones)
        for bit in range(0, BITS, field):
            leaves = look_up(trees.leaves, tree * size, size, (paths >> bit) & (size - 1))
            place = at + (bit + shift) * LANES
            store(margins, place, load(margins, place) + leaves)
