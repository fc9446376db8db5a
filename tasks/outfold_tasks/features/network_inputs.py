"""From features to a network's inputs: numbers at unit scale, and categories as indicators or places."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outfold_tasks.features.categories import common_levels, slots, target_means
from outfold_tasks.features.fold import Fold
from outfold_tasks.values import Array

ONE_HOT_LEVELS = 32
MOST_VECTORS = 10_000  # for one category
KNOTS = np.linspace(0, 1, 33)
MOST_WAVES = 150  # over all columns
MOST_CELLS = 100_000_000  # of expanded training rows; past this, the rows are thinned
BLOCK = 8192  # rows expanded at once


@dataclass(frozen=True)
class Expansion:
    """How one feature becomes inputs: a category by `codes` and `means`, a number by `curve`."""

    gaps: bool  # some training rows lack it
    codes: Array | None = None  # [level] its indicator, if it is common enough to have one
    means: Array | None = None  # [level] its mean target, if there are too many for indicators
    curve: Array | None = None  # [2, knot] a monotone map to unit scale
    waves: int = 0
    places: Array | None = None  # [level] its place among the learned vectors, instead of `codes`

    def inputs(self, values: Array) -> list[Array]:
        if self.curve is not None:
            return self._of_number(values, self.curve)
        if self.places is not None and self.means is not None:
            slot = slots(values, len(self.places) - 1)
            return [self.means[slot], self.places[slot]]
        assert self.codes is not None
        levels = len(self.codes) - 1
        slot = slots(values, levels)
        one_hot = list(self.codes[slot] == np.arange(np.isfinite(self.codes).sum())[:, None])
        if self.means is not None:
            return [self.means[slot], *one_hot]
        return one_hot[-1:] if levels == 2 and not self.gaps else one_hot or [np.isnan(values)]

    def _of_number(self, values: Array, curve: Array) -> list[Array]:
        mapped = np.nan_to_num(np.interp(values, *curve)).astype(np.float32)
        # Waves of doubling frequency let a small network follow detail, as in a place or a date.
        octaves = range(1, 1 + min(self.waves, int(np.log2(curve.shape[1]))))
        waves = [wave(mapped * 2**k) / (k + 1) for k in octaves for wave in (np.sin, np.cos)]
        return [mapped, *waves, *([np.isnan(values)] if self.gaps else [])]


@dataclass(frozen=True)
class TrainingInputs:
    expansions: list[Expansion]
    sources: Array  # [input] the feature behind it
    rows: Array  # the fold's training rows that are used
    inputs: Array  # [row, input]
    numbers: list[int]  # the inputs that are numbers of many values
    embedded: list[int]  # those that are places
    vectors: int


def fit_inputs(fold: Fold, waves: int, straight: bool) -> TrainingInputs:
    features, expansions, honest_means = fold.features(), [], {}
    vectors = 0
    waves = min(waves, MOST_WAVES // max(1, fold.levels.count(0)))
    for column, (levels, gaps) in enumerate(
        zip(fold.levels, map(bool, np.ravel(np.isnan(features).any(0))), strict=True)
    ):
        values, means = features[:, column], None
        if levels > ONE_HOT_LEVELS:
            means, honest_means[column] = target_means(values, levels, fold)
        if means is not None and not straight:
            ranks = common_levels(values, levels, MOST_VECTORS, fewest_rows=2)
            places = vectors + np.nan_to_num(ranks + 1)  # the rare levels share the first
            expansions.append(Expansion(gaps, means=means, places=places))
            vectors = int(places.max()) + 1
        elif levels:
            expansions.append(Expansion(gaps, common_levels(values, levels, ONE_HOT_LEVELS), means))
        else:
            curve = _curve(values[:: 1 + len(values) // 20_000], straight)
            expansions.append(Expansion(gaps, curve=curve, waves=waves))
    widths = _widths(features, expansions)

    share = MOST_CELLS / (len(features) * sum(widths))
    kept = np.linspace(0, len(features) - 1, int(len(features) * min(1, share))).astype(int)
    inputs = expand(features if share >= 1 else features[kept], expansions, sum(widths))
    starts = np.cumsum([0, *widths[:-1]]).tolist()
    for column, means in honest_means.items():
        inputs[:, starts[column]] = means[kept]
    placed = list(zip(starts, expansions, strict=True))
    return TrainingInputs(
        expansions,
        sources=np.repeat(np.arange(len(widths)), widths),
        rows=kept,
        inputs=inputs,
        numbers=[at for at, it in placed if it.curve is not None and it.curve.shape[1] > 4],
        embedded=[at + 1 for at, it in placed if it.places is not None],
        vectors=vectors,
    )


def expand(features: Array, expansions: list[Expansion], width: int) -> Array:
    """[row, feature] to [row, input]."""
    inputs = np.empty((len(features), width), np.float32)
    for rows in blocks(len(features)):
        columns = zip(expansions, np.ascontiguousarray(features[rows].T), strict=True)
        parts = [part for expansion, values in columns for part in expansion.inputs(values)]
        inputs[rows] = np.array(parts, np.float32).T
    return inputs


def _widths(features: Array, expansions: list[Expansion]) -> list[int]:
    first_row = zip(expansions, features[:1].T, strict=True)
    return [len(expansion.inputs(value)) for expansion, value in first_row]


def blocks(rows: int) -> Iterator[slice]:
    return (slice(at, at + BLOCK) for at in range(0, rows, BLOCK))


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
