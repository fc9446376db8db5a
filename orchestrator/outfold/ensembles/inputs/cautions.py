"""Things that are true of a training table, and that its owner should hear before trusting a score."""

from collections.abc import Collection
from itertools import count, pairwise

import numpy as np

from outfold.columns.features import Features
from outfold.ensembles.inputs.folds import repeated_ids
from outfold.ensembles.inputs.rows import Rows, lacking
from outfold.ensembles.jobs import BlendingJob
from outfold.tables.table import Table
from outfold_tasks import outliers
from outfold_tasks.errors import some
from outfold_tasks.values import Array, mid_ranks

SAMPLE, MAX_COMPARED = 5000, 20_000  # rows
GIVES_AWAY = 0.98  # of the variance of the target's ranks, or of whether it is 0
BINS = 50
FEW_EFFECTIVE = 0.05  # of the rows
BEATS_OURS, BEATS_OTHERS = 0.85, 0.65  # an outside model's error, over the next best's


def about_rows(table: Table, rows: Rows, job: BlendingJob) -> list[str]:
    warnings, live = [], rows.live
    if not (rows.metric.ignores_distance or rows.metric.classifies):
        squares = np.where(live, rows.target - np.median(rows.target[live]), 0) ** 2
        far = outliers.find(rows.target, live)
        if squares[far].sum() > 0.9 * squares.sum() > 0:
            warnings.append(
                f"Warning: the target is far from all others in {table.where(far)}, and a mean follows "
                "such rows. If it is a code for a missing value, delete them."
            )
    if rows.outliers.any():
        first = table.cell(rows.roles.target, int(rows.outliers.argmax()))
        warnings.append(
            f"Warning: the target is far from all others in {table.where(rows.outliers)}, such as "
            f"{first}. That does not move the fit, but it counts in every score. If it is a code "
            "for a missing value, delete those rows."
        )
    weights = rows.observed.weights / rows.observed.weights.max()
    effective = weights.sum() ** 2 / (weights @ weights)  # Kish's effective sample size
    if effective < min(FEW_EFFECTIVE * live.sum(), 100):
        warnings.append(
            f"Warning: a few weights outweigh the rest, the largest in {table.where(weights == 1)}. "
            f"The fit and its score rest on about {effective:.0f} of the {live.sum():,} rows. "
            "Check --weight."
        )
    scored = live & (rows.splitter.folds >= 0)
    sizes = np.bincount(rows.splitter.folds[scored])
    if (share := sizes.max() / live.sum()) > (1 + 1 / len(sizes)) / 2 and live.sum() > 10:
        option = "--time" if job.time else "--group" if job.group else "--fold-column"
        warnings.append(
            f"Warning: one fold holds {share:.0%} of the rows, because they share a value of {option}. "
            "Its model learns from the few others, so the score says little. Choose a finer column."
        )
    elif (share := 1 - scored.sum() / live.sum()) > 0.6:
        warnings.append(
            f"Warning: {share:.0%} of the rows share the earliest --time, and are never scored. "
            "Choose a finer column."
        )
    ungrouped = (
        rows.roles.id if rows.splitter.groups is None and not rows.roles.fold_names else None
    )
    if ungrouped and (repeats := repeated_ids(table.labels(ungrouped).codes[live])):
        warnings.append(
            f"Warning: {repeats:,} rows repeat another's {ungrouped!r}, and may be in other "
            f"folds. If new rows will have new ids, the score flatters: add --group {ungrouped}."
        )
    return warnings


def about_outside_rows(rows: Rows, oof: dict[str, Array], outside: Collection[str]) -> list[str]:
    if not outside:
        return []
    index = np.flatnonzero(rows.live)[:: 1 + len(rows) // MAX_COMPARED]
    index = index[~np.any([lacking(values[index]) for values in oof.values()], axis=0)]
    if not len(index):
        return []
    observed = rows.winsorised.take(index)
    errors = {name: rows.metric.loss(values[index], observed) for name, values in oof.items()}
    return about_outside(errors, outside)


def about_outside(errors: dict[str, float], outside: Collection[str]) -> list[str]:
    """Honest models of the same rows seldom differ by much. `errors` has every model's."""
    ranked = sorted(errors, key=errors.__getitem__)
    if trained := [name for name in ranked if name not in outside]:
        rival, margin = trained[0], BEATS_OURS
    else:
        # One weak model among good ones is usual, so it takes a longer leap to suspect most of them.
        margins = (BEATS_OTHERS ** (1 if 2 * n <= len(ranked) else 2) for n in count(1))
        pairs = zip(pairwise(ranked), margins, strict=False)
        leaps = ((b, margin) for (a, b), margin in pairs if errors[a] < margin * errors[b])
        rival, margin = next(leaps, (ranked[0], 0))
    if not (suspects := [name for name in ranked if errors[name] < margin * errors[rival]]):
        return []
    return [
        f"Warning: {some(map(repr, suspects))} has {errors[suspects[0]] / errors[rival]:.0%} of the "
        f"error of {rival!r}. If its predictions are in-sample, made for rows that it trained on, "
        "the score is far better than new rows will get. Give out-of-fold predictions."
    ]


def about_features(features: Features, rows: Rows) -> list[str]:
    target, weights = rows.target, rows.observed.weights
    warnings, live = [], np.flatnonzero(weights > 0)
    zeros = np.average(target[live] == 0, weights=weights[live])
    if zeros > 0.5 and rows.metric.spec.name == "mae":
        warnings.append(
            f"Warning: {zeros:.0%} of the targets are 0. MAE rewards the median, so its best answer "
            "is 0 for most rows. For expected totals, use --metric poisson or tweedie."
        )
    some_rows = live[:: 1 + len(live) // SAMPLE]
    sample, clues = features.matrix[some_rows], [mid_ranks(target[some_rows])]
    if zeros > 0.05:
        clues.append((target[some_rows] > 0).astype(float))
    leaks = {
        source: None
        for values, levels, source in zip(sample.T, features.levels, features.sources, strict=True)
        if source not in rows.roles.reserved  # an offset is meant to foretell the target
        and len(sample) >= 30
        and _explained(clues, _bins(values, levels)) > GIVES_AWAY
    }
    if leaks:
        warnings.append(
            f"Warning: {'each of ' if len(leaks) > 1 else ''}{some(map(repr, leaks))} gives the target "
            "away, a likely leak. "
            "If it is not known when you predict, leave it out with --drop."
        )
    return warnings


def _bins(values: Array, levels: int) -> Array:
    if levels:
        return np.asarray(np.nan_to_num(values + 1), int)
    bins = 1 + mid_ranks(values) * min(BINS, len(values) // 2)
    return np.where(np.isnan(values), 0, bins).astype(int)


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
