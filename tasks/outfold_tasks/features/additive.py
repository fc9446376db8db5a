"""A quick additive fit: each feature's effect, in a dozen bins or by level."""

import numpy as np

from outfold_tasks.values import Array

BINS = 12


def backfit(features: Array, levels: list[int], labels: Array) -> tuple[Array, Array]:
    """The effects [feature, row, output], and the residuals, of centred labels [row, output]."""
    bins = [bins_of(values, count) for values, count in zip(features.T, levels, strict=True)]
    effects, residuals = np.zeros((len(bins), *labels.shape)), labels.astype(float)
    for _ in range(3):
        for effect, own in zip(effects, bins, strict=True):
            residuals += effect
            effect[:] = bin_means(own, residuals)
            residuals -= effect
    return effects, residuals


def bins_of(values: Array, levels: int) -> Array:
    if levels:
        return np.asarray(np.nan_to_num(values + 1), np.intp)
    edges = np.sort(values[:: 1 + len(values) // 500])
    return np.searchsorted(edges[:: 1 + len(edges) // BINS], values)


def bin_means(bins: Array, values: Array) -> Array:
    """[row, output] the mean of its bin, shrunk by a few rows."""
    totals = np.array([np.bincount(bins, own) for own in values.T])
    return np.asarray((totals / (np.bincount(bins) + 10)).T[bins])
