"""An entity's rows just before and after a row, along the feature that orders them best, such as a year."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array

MIN_GAIN = 0.04  # by which that order must bring an entity's residuals closer than no order does
MAX_FEATURES, SAMPLE = 40, 20_000


@dataclass(frozen=True)
class History:
    feature: int
    keys: Array  # [known row] sorted: the entity's place, and the feature as the imaginary part
    outcomes: Array  # [known row, label or residual]

    def without(self, rows: Array) -> "History":
        return History(self.feature, self.keys[~rows], self.outcomes[~rows])

    def values(self, places: Array, features: Array) -> Array:
        """[row, 6]: the label, the residual and the distance of the row before, and of the one after."""
        keys = _keys(places, features[:, self.feature])
        after = np.searchsorted(self.keys, keys)
        values = np.full((2, len(keys), 3), np.nan, np.float32)
        for side, near in zip(values, (after - 1, after), strict=True):
            rows = np.flatnonzero((near >= 0) & (near < len(self.keys)))
            rows = rows[self.keys[near[rows]].real == places[rows]]
            side[rows, :2] = self.outcomes[near[rows]]
            side[rows, 2] = (self.keys[near[rows]] - keys[rows]).imag
        return np.hstack(list(values))


def fit_history(
    places: Array, features: Array, levels: list[int], outcomes: Array, slices: Array
) -> tuple[History, Array] | None:
    """And its values for the training rows, each from the other slices. A NaN place is no entity."""
    if (feature := _best_order(places, features, levels, outcomes[:, 1])) is None:
        return None
    keys = _keys(places, features[:, feature])
    known = np.flatnonzero(~np.isnan(keys))
    order = known[np.argsort(keys[known], kind="stable")]
    history = History(feature, keys[order], outcomes[order].astype(np.float32))
    values = np.empty((len(places), 6), np.float32)
    for number in np.unique(slices):
        inside = slices == number
        values[inside] = history.without(inside[order]).values(places[inside], features[inside])
    return history, values


def _keys(places: Array, along: Array) -> Array:
    """NumPy sorts complex numbers by one part, and then the other."""
    return np.column_stack([places, along]).astype(np.float32).view(np.complex64)[:, 0]


def _best_order(places: Array, features: Array, levels: list[int], residuals: Array) -> int | None:
    rows = np.flatnonzero(places % (1 + len(places) // SAMPLE) == 0)
    rows = np.random.default_rng(0).permutation(rows)

    def roughness(along: Array) -> float:
        order = rows[np.lexsort((along, places[rows]))]
        same = np.diff(places[order]) == 0
        return float(np.abs(np.diff(residuals[order]))[same].sum())

    numbers = [at for at, count in enumerate(levels) if not count][:MAX_FEATURES]
    by_feature = {at: roughness(features[rows, at]) for at in numbers}
    best = min(by_feature, key=by_feature.__getitem__, default=None)
    unordered = roughness(np.zeros(len(rows)))
    return best if best is not None and by_feature[best] < (1 - MIN_GAIN) * unordered else None
