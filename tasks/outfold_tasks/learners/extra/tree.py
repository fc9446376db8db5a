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
TILE = 128  # rows, which stay in the processor's cache while each feature is binned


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
    rows: Array  # [row] in the order of the nodes
    spare: Array  # [row]


class Tree(NamedTuple):
    """Each array is [node], breadth first."""

    lanes: Array  # counted through all the blocks, or LEAF
    thresholds: Array  # the least bin that goes right
    firsts: Array  # of the rows that it learns from
    ends: Array
    other_firsts: Array  # of its other rows
    other_ends: Array
    gradients: Array
    hessians: Array
    values: Array


def fill_bins(values: Array, features: Array, cuts: Array, bins: Array, columns: Array) -> None:
    """A bin is how many of its feature's cuts the value reaches: 0 for NaN."""
    for start in range(0, len(values), TILE):
        tile = values[start : start + TILE]
        for place in range(len(features)):
            column, own = tile[:, features[place]], cuts[features[place]]
            in_block = bins[place // LANES, start : start + TILE, place % LANES]
            in_column = columns[place, start : start + TILE]
            for row in range(len(tile)):
                value, reached = column[row], np.uint32(0)
                for bit in range(7, -1, -1):
                    step = np.uint32(1 << bit)
                    reached += step * np.uint32(value >= own[reached + step - np.uint32(1)])
                in_block[row] = in_column[row] = reached


def grow(
    bins: Array,  # [block, row, lane]
    columns: Array,  # [lane, row] the same bins, as a split reads them
    derivatives: Array,  # [2, row] gradient and hessian
    left_out: Array,  # [row] marks the rows of `derivatives` that this tree does not learn from
    settings: Settings,
    scratch: Scratch,
    tree: Tree,
    outputs: Array,  # [row], to which the tree is added
) -> int:
    """Fills `tree`, and returns its number of nodes."""
    state, node, count, rows = np.uint64(settings.seed), 0, 1, scratch.rows
    for row in range(len(rows)):
        rows[row] = row
    learned = partition(left_out, 1, rows[: len(left_out)], scratch.spare)
    tree.firsts[0], tree.ends[0] = 0, learned
    tree.other_firsts[0], tree.other_ends[0] = learned, len(rows)
    gradient, hessian = sums_of(derivatives, rows[:learned])
    add_leaf(tree, 0, gradient, hessian, settings)
    for _ in range(settings.depth):
        level_end = count
        while node < level_end:
            last = level_end if settings.symmetric else node + 1
            state = advanced(state + np.uint64(node))
            lane, threshold = best_split(
                bins, derivatives, rows, settings, state, scratch, tree, node, last
            )
            for parent in range(node, last if lane != LEAF else node):
                tree.lanes[parent], tree.thresholds[parent] = lane, threshold
                values = columns[lane]
                divide(values, threshold, scratch, tree.firsts, tree.ends, parent, count)
                firsts, ends = tree.other_firsts, tree.other_ends
                divide(values, threshold, scratch, firsts, ends, parent, count)
                add_children(tree, parent, count, derivatives, rows, settings)
                count += 2
            node = last
    for node in range(count):
        if tree.lanes[node] == LEAF:
            add_to(outputs, rows[tree.firsts[node] : tree.ends[node]], tree.values[node])
            others = rows[tree.other_firsts[node] : tree.other_ends[node]]
            add_to(outputs, others, tree.values[node])
    return count


def divide(
    values: Array,
    threshold: int,
    scratch: Scratch,
    firsts: Array,
    ends: Array,
    parent: int,
    left: int,
) -> None:
    """Shares the parent's span of rows between its children, `left` and the next."""
    first, end = firsts[parent], ends[parent]
    middle = first + partition(values, threshold, scratch.rows[first:end], scratch.spare)
    firsts[left], ends[left] = first, middle
    firsts[left + 1], ends[left + 1] = middle, end


def add_children(
    tree: Tree, parent: int, left: int, derivatives: Array, rows: Array, settings: Settings
) -> None:
    """Only the smaller child is summed. The other has the rest of the parent's sums."""
    small, large = left, left + 1
    if tree.ends[small] - tree.firsts[small] > tree.ends[large] - tree.firsts[large]:
        small, large = large, small
    gradient, hessian = sums_of(derivatives, rows[tree.firsts[small] : tree.ends[small]])
    add_leaf(tree, small, gradient, hessian, settings)
    rest = max(tree.hessians[parent] - hessian, 0.0)
    add_leaf(tree, large, tree.gradients[parent] - gradient, rest, settings)


def sums_of(derivatives: Array, rows: Array) -> tuple[float, float]:
    """In double precision, so that differences of them are still exact enough."""
    gradient = hessian = 0.0
    for row in rows:
        gradient += derivatives[0, row]
        hessian += derivatives[1, row]
    return gradient, hessian


def add_leaf(tree: Tree, node: int, gradient: float, hessian: float, settings: Settings) -> None:
    tree.lanes[node], tree.thresholds[node] = LEAF, CUTS + 1
    tree.gradients[node], tree.hessians[node] = gradient, hessian
    tree.values[node] = -settings.eta * gradient / (hessian + settings.penalty)


def add_to(outputs: Array, rows: Array, value: np.float32) -> None:
    for row in rows:
        outputs[row] += value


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
                gradient, hessian = tree.gradients[node], tree.hessians[node]
                add_gains(np.float32(gradient), np.float32(hessian), settings, scratch)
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


def advanced(state: np.uint64) -> np.uint64:
    """Knuth's linear congruential generator, whose high bits are random enough for this."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


def below(state: np.uint64, limit: int) -> int:
    return int(np.int64((state >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))
