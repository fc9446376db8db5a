"""The 95% interval of a score, or of a difference between two, from each row's influence on it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.metrics.base import Metric
from outfold_tasks.values import Array

Interval = tuple[float, float]


def mean_interval(values: Array, clusterings: Sequence[Array]) -> Interval:
    """For the mean of `values`. Each clustering numbers the rows that may be alike; the widest wins."""
    lows, highs = zip(*(_interval(values, clusters) for clusters in clusterings), strict=True)
    return min(lows), max(highs)


def score_interval(metric: Metric, influence: Array, clusterings: Sequence[Array]) -> Interval:
    """Within the values that the score can take."""
    ends = np.clip(mean_interval(influence, clusterings), 0, 1 if metric.higher_is_better else None)
    low, high = sorted(metric.as_score(float(end)) for end in ends)
    return low, high


def _interval(values: Array, clusters: Array) -> Interval:
    """Student's, stretched on the side of the long tail by Hall's transformation (1992).

    Losses are skewed, so a sample that lacks the rare large ones also understates their spread.
    """
    mean, error = paired_gain(values, np.zeros(1), clusters)
    if not error:
        return mean, mean
    totals = np.bincount(clusters, values - mean)
    scaled = totals / np.linalg.norm(totals)
    skewness = float((scaled * scaled) @ scaled)  # of the mean
    count = np.count_nonzero(np.bincount(clusters))
    plain = stdtrit(max(count - 1, 1), 0.975) * np.array([1, -1])
    skewed = plain
    if abs(skewness) > 1e-6:
        skewed = 3 / skewness * (np.cbrt(1 + skewness * (plain - skewness / 6)) - 1)
    ends = mean - error * np.concatenate([plain, skewed])
    return float(ends.min()), float(ends.max())
