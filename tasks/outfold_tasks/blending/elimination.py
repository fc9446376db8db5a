"""Which of a blend's models the others can best stand in for."""

import numpy as np

from outfold_tasks.values import Array

RIDGE = 1e-6  # of each model's own variance; the models may be copies of each other


def elimination_order(margins: Array, weights: Array) -> Array:
    """The models of `margins` [row, (class,) model], the most needed first.

    Backward elimination: it drops in turn the model without which the rest, weighed anew, come
    closest to the whole blend. A weight alone would not tell: twins share one, and a large negative
    one may only cancel another.
    """
    if len(weights) < 2:
        return np.arange(len(weights))
    margins = margins.reshape(-1, len(weights))
    gaps = margins * weights.sum() - (margins @ weights)[:, None]
    # Or a few rows, on which the models differ greatly, would decide.
    spreads = np.abs(gaps).mean(1, keepdims=True)
    gaps /= np.sqrt(spreads + (1e-3 * spreads.mean() or 1))
    covariance = gaps.T @ gaps
    variances = covariance.diagonal() + (RIDGE * covariance.diagonal().mean() or 1)
    precision = np.linalg.inv(covariance + np.diag(RIDGE * variances))
    kept, dropped = list(range(len(weights))), []
    while kept:
        # The best mix with weights that add up to 1 misses by 1 / precision.sum().
        costs = precision.sum(1) ** 2 / precision.diagonal()
        dropped.append(kept.pop(at := int(costs.argmin())))
        precision = precision - np.outer(precision[at], precision[at] / precision[at, at])
        precision = np.delete(np.delete(precision, at, 0), at, 1)
    return np.array(dropped[::-1])
