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
    """The first method that the best does not clearly beat, and that no earlier one beats at all.

    Methods come in order of trust. An erratic one has wide errors, so it is never clearly beaten:
    without the second rule, it would be picked over a steady one that is better.
    """
    means = np.array([values.mean() for values in errors.values()])
    unbeaten = [
        name
        for name, kept in zip(errors, means == np.minimum.accumulate(means), strict=True)
        if kept
    ]
    gains = {name: paired_gain(errors[name], errors[unbeaten[-1]], clusters) for name in unbeaten}
    return next(name for name, (gain, error) in gains.items() if gain <= Z_CLEARLY * error)
