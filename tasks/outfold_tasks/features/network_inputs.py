"""Choosing a network's inputs: numbers at unit scale, and categories as indicators or places."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.features.categories import common_levels, target_means
from outfold_tasks.features.expansion import Expansion
from outfold_tasks.features.fold import Fold
from outfold_tasks.values import Array

ONE_HOT_LEVELS = 32
MAX_VECTORS = 10_000  # for one category
KNOTS = np.linspace(0, 1, 33)
MAX_WAVES = 150  # over all columns
MAX_CELLS = 100_000_000  # of expanded training rows; past this, the rows are thinned


@dataclass(frozen=True)
class TrainingInputs:
    expansions: list[Expansion]
    sources: Array  # [input] the feature behind it
    rows: Array  # the fold's training rows that are used
    inputs: Array  # [row, input]
    numbers: list[int]  # the inputs that are numbers of many values
    embedded: list[int]  # those that are places
    vectors: int


def fit_inputs(fold: Fold, waves: int, straight: bool, embed: bool = True) -> TrainingInputs:
    """A large category gets places among learned vectors, if `embed` and not `straight`."""
    from outfold_tasks.features.expander import Expander  # imports numba

    features, expansions, honest_means = fold.features(), [], {}
    vectors = 0
    waves = min(waves, MAX_WAVES // max(1, fold.levels.count(0)))
    for column, (levels, gaps) in enumerate(
        zip(fold.levels, map(bool, np.ravel(np.isnan(features).any(0))), strict=True)
    ):
        values, means = features[:, column], None
        if levels > ONE_HOT_LEVELS:
            means, honest_means[column] = target_means(values, levels, fold)
        if means is not None and embed and not straight:
            ranks = common_levels(values, levels, MAX_VECTORS, fewest_rows=2)
            places = vectors + np.nan_to_num(ranks + 1)  # the rare levels share the first
            expansions.append(Expansion(gaps, means=means, places=places))
            vectors = int(places.max()) + 1
        elif levels:
            expansions.append(Expansion(gaps, common_levels(values, levels, ONE_HOT_LEVELS), means))
        else:
            curve = _curve(values[:: 1 + len(values) // 20_000], straight)
            expansions.append(Expansion(gaps, curve=curve, waves=waves))
    widths = [len(expansion.kinds()) for expansion in expansions]

    share = MAX_CELLS / (len(features) * sum(widths))
    kept = np.linspace(0, len(features) - 1, int(len(features) * min(1, share))).astype(int)
    inputs = Expander(expansions).inputs(features if share >= 1 else features[kept])
    starts = np.cumsum([0, *widths[:-1]]).tolist()
    for column, means in honest_means.items():
        inputs[:, starts[column]] = means[kept]
    placed = list(zip(starts, expansions, strict=True))
    return TrainingInputs(
        expansions,
        sources=np.repeat(np.arange(len(widths)), widths),
        rows=kept,
        inputs=inputs,
        numbers=[at for at, kind in placed if kind.curve is not None and kind.curve.shape[1] > 4],
        embedded=[at + 1 for at, kind in placed if kind.places is not None],
        vectors=vectors,
    )


def _curve(values: Array, straight: bool) -> Array:
    """A monotone map to unit scale. Unless straight, it leans towards ranks, to tame long tails."""
    known = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(known) or known[0] == known[-1]:
        return np.zeros((2, 1))
    knots = np.unique(np.quantile(known, [0, 1] if straight else KNOTS))
    ranks = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / len(known)
    heights = np.arcsinh((knots - np.median(known)) / known.std()) + ranks
    mapped = np.interp(known, knots, heights)
    return np.stack([knots, (heights - mapped.mean()) / mapped.std()])
