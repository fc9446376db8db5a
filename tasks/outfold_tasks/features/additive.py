"""A quick additive fit: each feature's effect, in a dozen bins or by level."""

import numpy as np

from outfold_tasks.values import Array

BINS, PASSES = 12, 3
PRIOR_ROWS = 10


def additive_fit(features: Array, levels: list[int], labels: Array) -> tuple[Array, Array]:
    """The effects [feature, row, output], and the residuals, of centred labels [row, output]."""
    bins = [bins_of(values, count) for values, count in zip(features.T, levels, strict=True)]
    effects, residuals = backfit(bins, labels, np.ones(len(labels)), PRIOR_ROWS)
    by_row = [effect[codes] for effect, codes in zip(effects, bins, strict=True)]
    return np.reshape(by_row, (len(bins), *labels.shape)), residuals


def backfit(
    factors: list[Array], labels: Array, weights: Array, prior_rows: float
) -> tuple[list[Array], Array]:
    """Each factor's shrunken effects [code, output], net of the others', and the residuals."""
    effects = [np.zeros((codes.max() + 1, labels.shape[1])) for codes in factors]
    residuals = labels.astype(float)
    for _ in range(1 if len(factors) == 1 else PASSES):
        for effect, codes in zip(effects, factors, strict=True):
            residuals += effect[codes]
            effect[:] = shrunken_means(codes, residuals, weights, prior_rows)
            residuals -= effect[codes]
    return effects, residuals


def bins_of(values: Array, levels: int) -> Array:
    if levels:
        return np.asarray(np.nan_to_num(values + 1), np.intp)
    edges = np.sort(values[:: 1 + len(values) // 500])
    return np.searchsorted(edges[:: 1 + len(edges) // BINS], values)


def shrunken_means(codes: Array, values: Array, weights: Array, prior_rows: float) -> Array:
    """[code, output] with so many rows of 0 added to each."""
    totals = np.array([np.bincount(codes, weights * output) for output in values.T])
    return np.asarray((totals / (np.bincount(codes, weights) + prior_rows)).T)
