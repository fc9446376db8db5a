"""From features to a network's inputs: numbers at unit scale, and categories as indicators."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outfold_tasks.boosting.encoding import Rows, common_levels, slots, target_means
from outfold_tasks.values import Array, Bundle

ONE_HOT_LEVELS = 32
KNOTS = np.linspace(0, 1, 33)
MOST_WAVES = 150  # over all columns
MOST_CELLS = 100_000_000  # of expanded training rows; past this, the rows are thinned
BLOCK = 8192  # rows expanded at once


def fit_inputs(rows: Rows, waves: int, straight: bool) -> tuple[Bundle, Rows, Array]:
    """How to expand the columns, the rows to train on, and those rows expanded."""
    features, honest_means = rows.features(), {}
    waves = min(waves, MOST_WAVES // max(1, rows.levels.count(0)))
    saved: Bundle = {"levels": rows.levels, "waves": waves, "gaps": np.isnan(features).any(0)}
    for column, levels in enumerate(rows.levels):
        values = features[:, column]
        if levels:
            saved[f"codes{column}"] = common_levels(values, levels, ONE_HOT_LEVELS)
            if levels > ONE_HOT_LEVELS:
                saved[f"means{column}"], honest_means[column] = target_means(values, levels, rows)
        else:
            saved[f"curve{column}"] = _curve(values[:: 1 + len(values) // 20_000], straight)
    widths = [len(_inputs_of(values, c, saved)) for c, values in enumerate(features[:1].T)]
    saved["sources"] = np.repeat(np.arange(len(widths)), widths)

    share = MOST_CELLS / (len(features) * sum(widths))
    kept = np.linspace(0, len(features) - 1, int(len(features) * min(1, share))).astype(int)
    inputs = expand(features if share >= 1 else features[kept], saved)
    for column, means in honest_means.items():
        inputs[:, sum(widths[:column])] = means[kept]
    weights = None if rows.weights is None else rows.weights[kept]
    return saved, replace(rows, target=rows.target[kept], weights=weights), inputs


def expand(features: Array, saved: Bundle) -> Array:
    inputs = np.empty((len(features), len(saved["sources"])), np.float32)
    for rows in blocks(len(features)):
        columns = enumerate(np.ascontiguousarray(features[rows].T))
        parts = [part for column, values in columns for part in _inputs_of(values, column, saved)]
        inputs[rows] = np.array(parts, np.float32).T
    return inputs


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


def _inputs_of(values: Array, column: int, saved: Bundle) -> list[Array]:
    levels, gaps = saved["levels"][column], saved["gaps"][column]
    if levels:
        slot, codes = slots(values, levels), saved[f"codes{column}"]
        one_hot = list(codes[slot] == np.arange(np.isfinite(codes).sum())[:, None])
        if f"means{column}" in saved:
            return [saved[f"means{column}"][slot], *one_hot]
        return one_hot[-1:] if levels == 2 and not gaps else one_hot or [np.isnan(values)]
    curve = saved[f"curve{column}"]
    mapped = np.nan_to_num(np.interp(values, *curve)).astype(np.float32)
    # Waves of doubling frequency let a small network follow detail, as in a place or a date.
    octaves = range(1, 1 + min(saved["waves"], int(np.log2(curve.shape[1]))))
    waves = [wave(mapped * 2**k) / (k + 1) for k in octaves for wave in (np.sin, np.cos)]
    return [mapped, *waves, *([np.isnan(values)] if gaps else [])]
