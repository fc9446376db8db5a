"""The 95% interval of a mean over rows, such as a score or a difference between two."""

import numpy as np

from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.values import Array

Interval = tuple[float, float]


def mean_interval(values: Array, clusters: Array) -> Interval:
    """Student's, stretched on the side of the long tail by Hall's transformation (1992).

    Losses are skewed, so a sample that lacks the rare large ones also understates their spread.
    `clusters` number the rows' independent units.
    """
    from scipy.special import stdtrit  # slow to import, and opening a result needs this module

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
