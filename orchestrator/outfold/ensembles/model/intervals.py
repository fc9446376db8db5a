"""Ranges that hold a stated share of new targets, by conformal prediction on the out-of-fold errors.

Each error is measured in its row's own expected size, its spread (Papadopoulos et al. 2008). Each
band of predictions then gets its own quantiles of those (Vovk 2012).
"""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array

MOST_BANDS = 10
MISSES_A_BAND = 40  # that it should expect, for its quantiles to be steady
UNBOUNDED = 1e30


@dataclass(frozen=True)
class Ranges:
    level: float
    edges: list[float]  # between the bands
    below: list[float]  # [band] in spreads
    above: list[float]
    least: float | None  # 0, if no target is negative

    def bounds(self, expected: Array, spread: Array | float) -> tuple[Array, Array]:
        band = np.searchsorted(self.edges, expected)
        low = expected - np.take(self.below, band) * spread
        high = expected + np.take(self.above, band) * spread
        return low if self.least is None else np.minimum(expected, low.clip(self.least)), high


def calibrate(
    level: float, expected: Array, spread: Array | float, target: Array, weights: Array
) -> Ranges:
    """From out-of-fold predictions and spreads."""
    count = int(np.clip(len(target) * (1 - level) / MISSES_A_BAND, 1, MOST_BANDS))
    count = MOST_BANDS // 2 if MOST_BANDS // 2 < count < MOST_BANDS else count
    edges = np.unique(np.quantile(expected, np.linspace(0, 1, count + 1)[1:-1], method="lower"))
    edges = edges[edges < expected.max()]
    band, errors = np.searchsorted(edges, expected), (target - expected) / spread
    least = 0.0 if target.min() >= 0 else None
    below, above = [], []
    for rows in (band == number for number in range(len(edges) + 1)):
        # With n errors, a new one is below the k-th with a chance of k / (n + 1).
        size = np.count_nonzero(rows)
        misses = max(0.0, 1 - level * (size + 1) / size)
        own, shares = errors[rows], weights[rows] / weights[rows].sum()
        # A range holds its own prediction, and 0 where that is common.
        # What one side then cannot miss, the other may.
        zero_is_common = least is not None and shares @ (target[rows] == 0) > misses / 2
        lower = (
            0.0
            if zero_is_common
            else min(shares @ (own < 0), max(misses / 2, misses - shares @ (own > 0)))
        )
        low, high = np.quantile(
            own, [lower, min(1, 1 - misses + lower)], weights=shares, method="inverted_cdf"
        )
        below.append(UNBOUNDED if zero_is_common else max(0.0, -float(low)))
        above.append(max(0.0, float(high)))
    return Ranges(level, edges.tolist(), below, above, least)
