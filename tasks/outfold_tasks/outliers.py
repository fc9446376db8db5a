"""Targets far from all the others, such as 9999999 for "unknown".

MAE asks only which side of the prediction a target is on, so winsorising these changes no best
answer. Left where they are, they would set the scale of everything.
"""

import numpy as np

from outfold_tasks.values import Array

BULK = 0.9  # of the targets that differ from the median
# In multiples of the bulk's reach: past an empty stretch, or however the tail gets there.
GAP, PAST_A_GAP, ALWAYS = 4, 5, 100
MIN_TO_LEARN = 4
MAX_OUTLIERS, MAX_OTHERS = 2000, 20_000


def find(target: Array, live: Array) -> Array:
    distances = np.where(live, np.abs(target - np.median(target[live])), 0.0)
    ranked = np.sort(distances[distances > 0])
    if len(ranked) < 10:
        return np.zeros(len(target), bool)
    tail = ranked[int(BULK * (len(ranked) - 1)) :]
    after_gap = (tail[1:] > GAP * tail[:-1]) & (tail[1:] > PAST_A_GAP * tail[0])
    return np.asarray(distances >= tail[1:][after_gap].min(initial=ALWAYS * tail[0]))


def unforeseeable(outliers: Array, features: Array, parts: Array, live: Array) -> Array:
    """The outliers that no model could see coming. Others, such as a fleet's premium, are real."""
    if outliers.sum() < MIN_TO_LEARN:
        return outliers
    import xgboost  # slow, and seldom needed

    far, near = np.flatnonzero(outliers), np.flatnonzero(live & ~outliers)
    near = near[:: 1 + len(near) // MAX_OTHERS]
    rows = np.concatenate([far[:: 1 + len(far) // MAX_OUTLIERS], near])
    params = {"max_depth": 4, "eta": 0.5, "min_child_weight": 2, "lambda": 0, "nthread": 1}
    foreseen = np.zeros(len(outliers), bool)
    for part in np.unique(parts[rows]):
        fit = rows[parts[rows] != part]
        held = np.concatenate([far[parts[far] == part], near[parts[near] == part]])
        booster = xgboost.train(params, xgboost.DMatrix(features[fit], outliers[fit], nthread=1), 8)
        foreseen[held] = booster.inplace_predict(features[held]) > 0.5
    hits = np.count_nonzero(foreseen & outliers)
    by_luck = hits < MIN_TO_LEARN - 1 or hits <= foreseen.sum() / 2
    return outliers if by_luck else np.asarray(outliers & ~foreseen)


def winsorised(target: Array, outliers: Array, live: Array) -> Array:
    """The target, with the outliers moved to the edge of the others' range."""
    others = target[live & ~outliers]
    return np.where(outliers, target.clip(others.min(), others.max()), target)
