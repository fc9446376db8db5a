"""How well scores put rows in order, which is what AUC and the Gini index measure."""

import numpy as np

from outfold_tasks.values import Array


def misordered_pairs(scores: Array, upper: Array, lower: Array) -> Array:
    """Each row's influence on the share of pairs in the wrong order (DeLong et al. 1988).

    A pair is one row drawn by the weights `upper`, which should score higher, and one drawn by the
    weights `lower`. Ties count half.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    upper, lower = upper / upper.sum(), lower / lower.sum()
    upper_at, lower_at = np.bincount(ranks, upper), np.bincount(ranks, lower)
    lower_above = 1 - (np.cumsum(lower_at) - lower_at / 2)
    upper_below = np.cumsum(upper_at) - upper_at / 2
    wrong = upper_at @ lower_above
    moves = upper * (lower_above - wrong)[ranks] + lower * (upper_below - wrong)[ranks]
    return np.asarray(wrong + moves * len(scores))
