"""Choosing a method from held-out errors, without chasing noise."""

import numpy as np

from outfold_tasks.values import Array

# Stricter than a 95% interval, because the best of several methods is flattered by its own luck.
Z_CLEARLY = 2.5


def paired_gain(baseline: Array, errors: Array, clusters: Array) -> tuple[float, float]:
    """The mean of `baseline - errors` and its standard error. Rows of a cluster may be alike."""
    gains = baseline - errors
    totals = np.bincount(clusters, gains - gains.mean())
    count = np.count_nonzero(np.bincount(clusters))
    variance = (totals @ totals) * count / max(count - 1, 1)
    return float(gains.mean()), float(np.sqrt(variance) / len(gains))


def pick(errors: dict[str, Array], clusters: Array) -> str:
    """The first method, in the order given, that the best one does not clearly beat."""
    best = min(errors.values(), key=np.mean)
    gains = {name: paired_gain(own, best, clusters) for name, own in errors.items()}
    return next(name for name, (gain, error) in gains.items() if gain <= Z_CLEARLY * error)
