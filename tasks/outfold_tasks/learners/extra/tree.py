"""Growing one boosted tree with random thresholds. These loops are compiled.

Features lie side by side in blocks of lanes, as bins of one byte. A node gives each lane of a block
one random threshold. So it needs no histogram, and one pass over its rows scores the whole block.
"""

from typing import NamedTuple

import numpy as np

from outfold_tasks.learners.extra.lanes import LANES, sum_right
from outfold_tasks.learners.traversal import LEAF, partition
from outfold_tasks.values import Array

CUTS = 255


class Settings(NamedTuple):
    depth: int
    tries: int  # thresholds, for each split
    eta: np.float32
    penalty: np.float32  # added to each leaf's hessian
    min_hessian: np.float32  # of a leaf
    symmetric: bool  # all the nodes of a level share one split
    seed: int


class Scratch(NamedTuple):
    thresholds: Array  # [lane]
    sums: Array  # [2, lane] gradient and hessian of the rows that go right
    gains: Array  # [lane]
    rows: Array  # [row]


class Tree(NamedTuple):
    """Each array is [node], breadth first."""

    lanes: Array  # counted through all the blocks, or LEAF
    thresholds: Array  # the least bin that goes right
    lefts: Array
    firsts: Array  # of its rows
    ends: Array
    gradients: Array
    hessians: Array
    values: Array


def fill_bins(values: Array, features: Array, cuts: Array, bins: Array) -> None:
    """bins[block, row, lane] is how many of its feature's cuts the value reaches: 0 for NaN."""
    for block in range(len(bins)):
        for row in range(len(values)):
            for lane in range(LANES):
                feature = features[block * LANES + lane]
                value, own, reached = values[row, feature], cuts[feature], np.uint32(0)
                for bit in range(7, -1, -1):
                    step = np.uint32(1 << bit)
                    reached += step * np.uint32(value >= own[reached + step - np.uint32(1)])
                bins[block, row, lane] = reached


def grow(
    bins: Array,  # [block, row, lane]
    derivatives: Array,  # [2, row] gradient and hessian
    rows: Array,  # those to learn from; they are reordered
    settings: Settings,
    scratch: Scratch,
    tree: Tree,
    outputs: Array,  # [row], to which the tree is added
) -> int:
    """Fills `tree`, and returns its number of nodes."""
    state, node, count = np.uint64(settings.seed), 0, 1
    add_leaf(tree, 0, derivatives, rows, 0, len(rows), settings)
    for _ in range(settings.depth):
        level_end = count
        while node < level_end:
            last = level_end if settings.symmetric else node + 1
            state = advanced(state + np.uint64(node))
            lane, threshold = best_split(
                bins, derivatives, rows, settings, state, scratch, tree, node, last
            )
            for parent in range(node, last if lane != LEAF else node):
                first, end = tree.firsts[parent], tree.ends[parent]
                values = bins[lane // LANES, :, lane % LANES]
                middle = first + partition(values, threshold, rows[first:end], scratch.rows)
                tree.lanes[parent], tree.thresholds[parent] = lane, threshold
                tree.lefts[parent] = count
                add_leaf(tree, count, derivatives, rows, first, middle, settings)
                add_leaf(tree, count + 1, derivatives, rows, middle, end, settings)
                count += 2
            node = last
    add_outputs(bins, tree, settings.depth, scratch.rows, outputs)
    return count


def add_leaf(
    tree: Tree, node: int, derivatives: Array, rows: Array, first: int, end: int, settings: Settings
) -> None:
    gradient = hessian = np.float32(0)
    for row in rows[first:end]:
        gradient += derivatives[0, row]
        hessian += derivatives[1, row]
    tree.lanes[node], tree.thresholds[node], tree.lefts[node] = LEAF, CUTS + 1, node
    tree.firsts[node], tree.ends[node] = first, end
    tree.gradients[node], tree.hessians[node] = gradient, hessian
    tree.values[node] = -settings.eta * gradient / (hessian + settings.penalty)


def best_split(
    bins: Array,
    derivatives: Array,
    rows: Array,
    settings: Settings,
    state: np.uint64,
    scratch: Scratch,
    tree: Tree,
    first_node: int,
    end_node: int,
) -> tuple[int, int]:
    """The lane and threshold that gain most over those nodes; LEAF if none gains."""
    best, best_lane, best_threshold = np.float32(0), LEAF, 0
    among = rows[tree.firsts[first_node] : tree.ends[end_node - 1]]
    block = below(state, len(bins))
    for tried in range(0, settings.tries if len(among) > 1 else 0, LANES):
        block, state = (block + 1) % len(bins), advanced(state)
        shift = below(state, LANES)  # of those that are tried, if not all are
        for lane in range(LANES):
            state = advanced(state)
            pick = below(state, 2 * len(among))  # a row, and the side of its bin
            threshold = min(bins[block, among[pick >> 1], lane] + (pick & 1), CUTS)
            is_tried = (lane + shift) % LANES < settings.tries - tried
            scratch.thresholds[lane], scratch.gains[lane] = threshold * is_tried, 0
        for node in range(first_node, end_node):
            if tree.hessians[node] >= 2 * settings.min_hessian:
                own = rows[tree.firsts[node] : tree.ends[node]]
                sum_right(bins[block], scratch.thresholds, own, derivatives, scratch.sums)
                add_gains(tree.gradients[node], tree.hessians[node], settings, scratch)
        for lane in range(LANES):
            if scratch.gains[lane] > best:
                best, best_lane = scratch.gains[lane], block * LANES + lane
                best_threshold = scratch.thresholds[lane]
    return best_lane, best_threshold


def add_gains(
    gradient: np.float32, hessian: np.float32, settings: Settings, scratch: Scratch
) -> None:
    penalty = settings.penalty
    whole = gradient * gradient / (hessian + penalty)
    for lane in range(LANES):
        right, right_hessian = scratch.sums[0, lane], scratch.sums[1, lane]
        left, left_hessian = gradient - right, hessian - right_hessian
        gain = left * left / (left_hessian + penalty) + right * right / (right_hessian + penalty)
        is_allowed = min(left_hessian, right_hessian) >= settings.min_hessian
        scratch.gains[lane] += gain - whole if is_allowed else np.float32(0)


def add_outputs(bins: Array, tree: Tree, depth: int, nodes: Array, outputs: Array) -> None:
    """All rows go down a level at a time, so that none waits for another. A leaf leads to itself."""
    for row in range(len(outputs)):
        nodes[row] = 0
    for _ in range(depth):
        for row in range(len(outputs)):
            node = nodes[row]
            lane = np.uint32(max(tree.lanes[node], 0))
            value = bins[lane // np.uint32(LANES), row, lane % np.uint32(LANES)]
            nodes[row] = tree.lefts[node] + (value >= tree.thresholds[node])
    for row in range(len(outputs)):
        outputs[row] += tree.values[nodes[row]]


def advanced(state: np.uint64) -> np.uint64:
    """Knuth's linear congruential generator, whose high bits are random enough for this."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


def below(state: np.uint64, limit: int) -> int:
    return int(np.int64((state >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))
