"""Things that are true of a training table, and that its owner should hear before trusting a score."""

import numpy as np

from outfold.inputs.features import Features
from outfold_tasks.errors import some
from outfold_tasks.values import Array

SAMPLE = 5000
GIVES_AWAY = 0.98  # of the variance of the target's ranks, or of whether it is 0
BINS = 50


def cautions(features: Features, target: Array, weights: Array) -> list[str]:
    found, live = [], np.flatnonzero(weights > 0)
    if (zeros := np.average(target[live] == 0, weights=weights[live])) > 0.5:
        found.append(
            f"Warning: {zeros:.0%} of the targets are 0. MAE rewards the median, so its best answer "
            "is 0 for most rows. For expected totals, model the non-zero rows and their chance apart."
        )
    rows = live[:: 1 + len(live) // SAMPLE]
    sample, clues = features.matrix[rows], [_ranks(target[rows])]
    if zeros > 0.05:
        clues.append((target[rows] > 0).astype(float))
    leaks = {
        source: None
        for values, levels, source in zip(sample.T, features.levels, features.sources, strict=True)
        if len(rows) >= 30 and _explained(clues, _bins(values, levels)) > GIVES_AWAY
    }
    if leaks:
        found.append(
            f"Warning: {'each of ' * (len(leaks) > 1)}{some(map(repr, leaks))} gives the target "
            "away, a likely leak. "
            "If it is not known when you predict, leave it out with --drop."
        )
    return found


def _ranks(values: Array) -> Array:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[inverse] / len(values))


def _bins(values: Array, levels: int) -> Array:
    if levels:
        return np.asarray(np.nan_to_num(values + 1), int)
    return np.where(np.isnan(values), 0, 1 + _ranks(values) * min(BINS, len(values) // 2)).astype(
        int
    )


def _explained(clues: list[Array], bins: Array) -> float:
    """The largest adjusted R-squared of a clue on the bins."""
    counts = np.bincount(bins)
    if (spare := len(bins) - np.count_nonzero(counts)) < len(bins) / 3:
        return 0.0
    shares = [
        1
        - ((clue - (np.bincount(bins, clue) / np.maximum(counts, 1))[bins]) ** 2).sum()
        / spare
        / clue.var()
        for clue in clues
        if clue.var()
    ]
    return float(max(shares, default=0))
