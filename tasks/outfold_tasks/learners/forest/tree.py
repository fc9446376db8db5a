"""Growing and walking one extremely randomised tree (Geurts et al. 2006). These loops are compiled."""

import numpy as np

from outfold_tasks.values import Array

LEAF = -1  # in place of a feature
PAIRS_TRIED = 4  # to find two rows that differ in a feature


def grow(
    columns: Array,  # [feature, row], with no NaN
    labels: Array,  # [output, row], times the weights
    weights: Array,
    rows: Array,  # ends up in the order of the leaves, and within each as it was
    spare: Array,  # as long as `rows`
    draws: Array,  # uniform on [0, 1), read in a circle
    tries: int,
    least_rows: int,
    spans: Array,  # [node, first or past its last row]
    features: Array,  # [node]
    thresholds: Array,
    children: Array,  # the left one; the right follows it
) -> int:
    """Fills the arrays of nodes, and returns their number."""
    spans[0, 0], spans[0, 1] = 0, len(rows)
    node, count, drawn = 0, 1, 0
    while node < count:
        first, end = spans[node, 0], spans[node, 1]
        best, tried, features[node] = 0.0, 0, LEAF
        for _ in range(4 * tries if end - first >= 2 * least_rows else 0):
            drawn = (drawn + 2 + 2 * PAIRS_TRIED) % (len(draws) - 2 - 2 * PAIRS_TRIED)
            feature = int(draws[drawn] * len(columns))
            threshold = between_two_rows(columns[feature], rows[first:end], draws[drawn + 1 :])
            if np.isnan(threshold):
                continue
            gain = gain_of(
                columns[feature], threshold, labels, weights, rows[first:end], least_rows
            )
            if gain > best:
                best, features[node], thresholds[node] = gain, feature, threshold
            tried += 1
            if tried >= tries and best > 0:
                break
        if features[node] != LEAF:
            middle = first + divide(
                columns[features[node]], thresholds[node], rows[first:end], spare
            )
            spans[count, 0], spans[count, 1] = first, middle
            spans[count + 1, 0], spans[count + 1, 1] = middle, end
            children[node] = count
            count += 2
        node += 1
    return count


def between_two_rows(values: Array, rows: Array, draws: Array) -> np.float32:
    for pair in range(PAIRS_TRIED):
        one = values[rows[int(draws[1 + 2 * pair] * len(rows))]]
        other = values[rows[int(draws[2 + 2 * pair] * len(rows))]]
        if one != other:
            return np.float32(one + draws[0] * (other - one))
    return np.float32(np.nan)


def gain_of(
    values: Array,
    threshold: np.float32,
    labels: Array,
    weights: Array,
    rows: Array,
    least_rows: int,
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
        if min(count, len(rows) - count) < least_rows:
            return 0.0
        gap = total / weight - (all_total - total) / (all_weight - weight)
        gain += gap * gap * weight * (all_weight - weight) / all_weight
    return gain if gain > 1e-9 * len(rows) else 0.0


def divide(values: Array, threshold: float, rows: Array, spare: Array) -> int:
    """Moves the rows below the threshold to the front, keeping their order. Returns their number."""
    left = right = 0
    for at in range(len(rows)):
        row = rows[left] = spare[right] = rows[at]
        below = values[row] < threshold
        left += below
        right += 1 - below
    for at in range(right):
        rows[left + at] = spare[at]
    return left


def walk(rows: Array, features: Array, thresholds: Array, children: Array, leaves: Array) -> None:
    """Fills `leaves` [row] with the leaf that each of `rows` [row, feature] ends in."""
    for row in range(len(rows)):
        node = 0
        while features[node] != LEAF:
            node = children[node] + (rows[row, features[node]] >= thresholds[node])
        leaves[row] = node
