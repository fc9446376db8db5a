"""Columns whose values stand for a person, a shop or a product, of which there are several rows."""

import numpy as np

from outfold.columns.features import Features
from outfold_tasks.features.additive import additive_fit
from outfold_tasks.values import Array, count_distinct, mid_ranks

MIN_ENTITIES, MIN_LEVELS, MIN_RECURRING = 30, 50, 0.3
MAX_ROWS, MAX_OTHERS = 300_000, 60
MAX_COLUMNS = 3
SAMPLE = 60_000
# Entities must clearly hold these shares of the target's variance: of all, and of what is unexplained.
LIKELY_EFFECT, MIN_EFFECT, Z_CLEARLY = 0.01, 0.08, 3
# Values that recur are worth a trial on weaker evidence, where that trial is cheap.
Z_POSSIBLY, MAX_RECURRING_ROWS = 1.5, 100_000


def find_entities(features: Features, target: Array, live: Array) -> list[int]:
    """The features, the strongest first. A number that is an amount fails: its neighbours are alike too."""
    rows = np.flatnonzero(live)
    ranks = mid_ranks(target[rows])
    many = _many_valued(features)
    likely = [at for at in many if _effect(features.matrix[:, at][rows], ranks) >= LIKELY_EFFECT]
    if not likely:
        return []
    rows = rows[:MAX_ROWS]
    residuals = _unexplained(features, rows, ranks[:MAX_ROWS])
    effects = {at: _effect(features.matrix[:, at][rows], residuals) for at in likely}
    return _strongest(features, {at: effects[at] for at in likely if effects[at] >= MIN_EFFECT})


def find_recurring(features: Features, target: Array, live: Array) -> list[int]:
    """Features whose exact values may say more than their size does, the strongest first."""
    if len(rows := np.flatnonzero(live)) > MAX_RECURRING_ROWS:
        return []
    ranks = mid_ranks(target[rows])
    residuals, effects = _unexplained(features, rows, ranks), {}
    for at in _many_valued(features)[:MAX_OTHERS]:
        values = features.matrix[:, at][rows]
        effects[at] = _effect(values, residuals, Z_POSSIBLY) or _effect(values, ranks)
    return _strongest(features, {at: e for at, e in effects.items() if e >= LIKELY_EFFECT})


def _many_valued(features: Features) -> list[int]:
    first_features: dict[str, int] = {}  # by column
    for at, name in enumerate(features.sources):
        first_features.setdefault(name, at)
    return [
        at
        for at in first_features.values()
        if not 0 < features.levels[at] < MIN_LEVELS and at not in features.lengths
    ]


def _unexplained(features: Features, rows: Array, ranks: Array) -> Array:
    """What the other columns explain is no effect of an entity's own."""
    others = [at for at, levels in enumerate(features.levels) if levels < MIN_LEVELS][:MAX_OTHERS]
    matrix, levels = features.matrix[rows][:, others], [features.levels[at] for at in others]
    return additive_fit(matrix, levels, (ranks - ranks.mean())[:, None])[1][:, 0]


def _strongest(features: Features, effects: dict[int, float]) -> list[int]:
    """A few, no two of which group the rows alike."""
    chosen: list[int] = []
    for at in sorted(effects, key=lambda at: -effects[at]):
        if not any(
            _same(features.matrix[:SAMPLE, at], features.matrix[:SAMPLE, b]) for b in chosen
        ):
            chosen.append(at)
        if len(chosen) == MAX_COLUMNS:
            break
    return chosen


def _effect(values: Array, ranks: Array, z: float = Z_CLEARLY) -> float:
    """The share of the variance that is in the entities; 0 unless it is over `z` standard errors."""
    known = ~np.isnan(values)
    if len(values) > SAMPLE:  # whole entities, so that they still repeat
        known &= values.view(np.uint32) * np.uint32(0x9E3779B1) < 2**32 * SAMPLE // len(values)
    _, entity, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    recurring = counts > 1
    if recurring.sum() < MIN_ENTITIES or counts[recurring].sum() < MIN_RECURRING * known.sum():
        return 0.0
    means = np.bincount(entity, ranks[known]) / counts
    squares = np.bincount(entity, (ranks[known] - means[entity]) ** 2)
    means, counts, total = means[recurring], counts[recurring], ranks.var() or 1
    within = np.mean(squares[recurring] / (counts - 1))
    # Each entity against the one before: how far their means differ, beyond what chance would give.
    chance = within * (1 / counts[1:] + 1 / counts[:-1])
    excess, weights = np.diff(means) ** 2 - chance, (chance + 0.2 * total) ** -2
    error = np.std(weights * excess) * (3 / len(excess)) ** 0.5 / weights.mean()
    effect = float(np.average(excess, weights=weights))
    return effect / (2 * total) if effect > z * error else 0.0


def _same(first: Array, second: Array) -> bool:
    """Whether they group the rows alike, as a product's code and its name do."""
    codes = [np.unique(values, return_inverse=True)[1] for values in (first, second)]
    pairs = count_distinct(codes[0] * len(first) + codes[1])
    return bool(pairs <= 1.1 * min(column.max() + 1 for column in codes))
