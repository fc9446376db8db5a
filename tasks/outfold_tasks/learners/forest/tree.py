"""Growing one extremely randomised tree (Geurts et al. 2006). These loops are compiled."""

import numpy as np

from outfold_tasks.learners.traversal import LEAF, partition
from outfold_tasks.values import Array

PAIRS_TRIED = 4  # to find two rows that differ in a feature


def grow(
    columns: Array,  # [feature, row], with no NaN
    labels: Array,  # [output, row], times the weights
    weights: Array,
    rows: Array,  # ends up in the order of the leaves, and within each as it was
    spare: Array,  # as long as `rows`
    draws: Array,  # uniform on [0, 1), read in a circle
    tries: int,
    min_leaf_rows: int,
    spans: Array,  # [node, first or past its last row]
    features: Array,  # [node]
    thresholds: Array,
) -> int:
    """Fills the arrays of nodes, breadth first, and returns their number."""
    spans[0, 0], spans[0, 1] = 0, len(rows)
    node, count, drawn = 0, 1, 0
    while node < count:
        first, end = spans[node, 0], spans[node, 1]
        best, tried, features[node] = 0.0, 0, LEAF
        for _ in range(4 * tries if end - first >= 2 * min_leaf_rows else 0):
            drawn = (drawn + 2 + 2 * PAIRS_TRIED) % (len(draws) - 2 - 2 * PAIRS_TRIED)
            feature = int(draws[drawn] * len(columns))
            threshold = random_threshold(columns[feature], rows[first:end], draws[drawn + 1 :])
            if np.isnan(threshold):
                continue
            gain = split_gain(
                columns[feature], threshold, labels, weights, rows[first:end], min_leaf_rows
            )
            if gain > best:
                best, features[node], thresholds[node] = gain, feature, threshold
            tried += 1
            if tried >= tries and best > 0:
                break
        if features[node] != LEAF:
            middle = first + partition(
                columns[features[node]], thresholds[node], rows[first:end], spare
            )
            spans[count, 0], spans[count, 1] = first, middle
            spans[count + 1, 0], spans[count + 1, 1] = middle, end
            count += 2
        node += 1
    return count


def random_threshold(values: Array, rows: Array, draws: Array) -> np.float32:
    """Between the values of two random rows; NaN if each pair that it tries is equal."""
    for pair in range(PAIRS_TRIED):
        one = values[rows[int(draws[1 + 2 * pair] * len(rows))]]
        other = values[rows[int(draws[2 + 2 * pair] * len(rows))]]
        if one != other:
            return np.float32(one + draws[0] * (other - one))
    return np.float32(np.nan)


def split_gain(
    values: Array,
    threshold: np.float32,
    labels: Array,
    weights: Array,
    rows: Array,
    min_leaf_rows: int,
) -> float:
    """The fall in squared error."""
    gain = 0.0
    for output in range(len(labels)):
        count, weight, total, all_weight, all_total = 0, 0.0, 0.0, 0.0, 0.0
        for row in rows:
            left = values[row] < threshold
            count += left
            weight += left * weights[row]
            total += left * labels[output, row]
            all_weight += weights[row]
            all_total += labels[output, row]
        if min(count, len(rows) - count) < min_leaf_rows:
            return 0.0
        gap = total / weight - (all_total - total) / (all_weight - weight)
        gain += gap * gap * weight * (all_weight - weight) / all_weight
    return gain if gain > 1e-9 * len(rows) else 0.0
