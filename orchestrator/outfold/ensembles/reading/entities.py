"""Columns whose values stand for a person, a shop or a product, of which there are several rows."""

import numpy as np

from outfold.columns.features import Features
from outfold_tasks.values import Array

FEWEST_ENTITIES, LEAST_RECURRING = 30, 0.3
MOST_COLUMNS = 3
SAMPLE = 60_000
# Entities must hold this share of the target's variance, and clearly so.
LEAST_EFFECT, Z_CLEARLY = 0.03, 3


def find_entities(features: Features, target: Array, live: Array) -> list[int]:
    """The features, the strongest first. A number that is an amount fails: its neighbours are alike too."""
    rows = np.flatnonzero(live)
    _, inverse, counts = np.unique(target[rows], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[inverse] / len(rows)
    effects = {}
    for name in dict.fromkeys(features.sources):
        at = features.sources.index(name)
        if not 0 < features.levels[at] < FEWEST_ENTITIES and at not in features.lengths:
            effects[at] = _effect(features.matrix[:, at][rows], ranks)
    found: list[int] = []
    for at in sorted(filter(effects.get, effects), key=lambda at: -effects[at]):
        if not any(_same(features.matrix[:SAMPLE, at], features.matrix[:SAMPLE, b]) for b in found):
            found.append(at)
        if len(found) == MOST_COLUMNS:
            break
    return found


def _effect(values: Array, ranks: Array) -> float:
    """The share of the variance that is in the entities; 0 unless it is clear."""
    known = ~np.isnan(values)
    if len(values) > SAMPLE:  # whole entities, so that they still repeat
        known &= values.view(np.uint32) * np.uint32(0x9E3779B1) < 2**32 * SAMPLE // len(values)
    _, entity, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    recurring = counts > 1
    if recurring.sum() < FEWEST_ENTITIES or counts[recurring].sum() < LEAST_RECURRING * known.sum():
        return 0.0
    means = np.bincount(entity, ranks[known]) / counts
    squares = np.bincount(entity, (ranks[known] - means[entity]) ** 2)
    means, counts, total = means[recurring], counts[recurring], ranks.var() or 1
    within = np.mean(squares[recurring] / (counts - 1))
    # Each entity against the one before: how far their means differ, beyond what chance would give.
    chance = within * (1 / counts[1:] + 1 / counts[:-1])
    excess, weights = np.diff(means) ** 2 - chance, (chance + 0.2 * total) ** -2
    error = np.std(weights * excess) * (3 / len(excess)) ** 0.5 / weights.mean()
    found = float(np.average(excess, weights=weights))
    return found / (2 * total) if found > max(Z_CLEARLY * error, 2 * LEAST_EFFECT * total) else 0.0


def _same(first: Array, second: Array) -> bool:
    """Whether they group the rows alike, as a product's code and its name do."""
    codes = [np.unique(values, return_inverse=True)[1] for values in (first, second)]
    pairs = len(np.unique(codes[0] * len(first) + codes[1]))
    return bool(pairs <= 1.1 * min(own.max() + 1 for own in codes))
