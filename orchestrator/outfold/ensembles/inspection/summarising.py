"""From a job's rows to the summary that its model keeps of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from outfold.columns.kinds import Column
from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.model.training_summary import (
    GROUP,
    TIME,
    Histogram,
    Moments,
    TrainingSummary,
    cluster_size,
    design_effect,
    outputs,
    periods,
    variables,
)
from outfold_tasks.splitting.forward import PERIODS
from outfold_tasks.values import Array, count_distinct, generator_for

SAMPLE = 20_000  # rows; their noise adds 0.0005 to a PSI
NUMBER_BINS, LEVEL_BINS, ROWS_A_BIN = 10, 20, 10
CLIPPED = 0.01  # of the predictions, at each end
FOLD_TOLERANCE = 0.03  # by which the folds' shares below an edge may differ beyond chance


def summarise(blend: Blend, columns: list[Column], importance: dict[str, float]) -> TrainingSummary:
    """`importance` is that of the `columns`."""
    job, rows, ensemble = blend.job, blend.rows, blend.shipped.ensemble
    sample = Sample.of(rows, np.flatnonzero(rows.live), job.seed)
    by_column = {
        column.name: sample.of_column(column, values)
        for column, values in (variables(columns, blend.features.rows) if blend.features else ())
    }
    predicted = Sample.of(rows, blend.weighing.index, job.seed)
    batch = blend.batch.take(predicted.index)
    weights = {name: abs(ensemble.weights[name]) for name in blend.candidates.outside}
    total = sum(map(abs, ensemble.weights.values())) or 1
    shares = {name: weight / total for name, weight in weights.items() if weight}
    is_by_id = rows.splitter.keys.groups is not None and not rows.has_duplicates
    trained_share = 1 - sum(shares.values())
    return TrainingSummary(
        columns=by_column,
        outside={name: predicted.of_predictions(batch.predictions[name]) for name in shares},
        prediction=predicted.of_predictions(ensemble.blend(batch)),
        importance={name: share * trained_share for name, share in importance.items()} | shares,
        weight=job.weight if np.ptp(rows.observed.weights) else None,
        group=job.group or (rows.roles.id if is_by_id else None),
        time=job.time,
        group_size=_group_size(rows, sample.eligible),
        period=_period(rows),
        target_notation=rows.roles.target_notation,
        target_measure=rows.roles.target_measure,
    )


@dataclass(frozen=True)
class Sample:
    """Some of a job's rows, and which of them are not independent."""

    rows: Rows
    eligible: Array  # the index of those that it was drawn from
    index: Array

    @classmethod
    def of(cls, rows: Rows, eligible: Array, seed: int) -> Self:
        drawn = generator_for(seed, "summary").permutation(eligible)[:SAMPLE]
        return cls(rows, eligible, np.sort(drawn))

    def of_column(self, column: Column, values: list[Array]) -> list[Histogram]:
        """`values` are of all the job's rows."""
        first, *others = (each[self.index].astype(float) for each in values)
        if column.kind == "category":
            lone = np.isin(first, self._lone_levels(values[0], len(column.levels)))
            return [self._histogram(first, _edges(first[~lone], LEVEL_BINS), lone)]
        rest = [self._histogram(each, _edges(each, LEVEL_BINS)) for each in others]
        return [self._of_numbers(first), *rest]

    def of_predictions(self, predictions: Array) -> list[Histogram]:
        """`predictions` are out-of-fold ones, of the sample's rows."""
        splitter, histograms = self.rows.splitter, []
        folds = np.unique(splitter.folds[self.index], return_inverse=True)[1]
        for values in outputs(predictions):
            low, high = np.quantile(values, [CLIPPED, 1 - CLIPPED]).tolist()
            clipped = values.clip(low, high)
            fold_means = np.bincount(folds, clipped) / np.bincount(folds)
            fold_sd = float(fold_means.std()) if splitter.is_forward else 0.0
            mean, sd = float(clipped.mean()), float(clipped.std())
            edges = (
                _edges(values, NUMBER_BINS) if splitter.is_forward else _agreed_edges(values, folds)
            )
            moments = Moments(float(values.mean()), (low, high), mean, sd, fold_sd)
            histograms.append(replace(self._histogram(values, edges), moments=moments))
        return histograms

    @cached_property
    def _clusterings(self) -> dict[str, Array]:
        """[row of the job] its cluster, for each kind of which some have several rows."""
        keys, kinds = self.rows.splitter.keys, {}
        if keys.groups is not None:
            kinds[GROUP] = keys.groups
        if keys.times is not None and (period := _period(self.rows)):
            kinds[TIME] = periods(keys.times, period)
        return {kind: own for kind, own in kinds.items() if cluster_size(own[self.index]) > 1}

    @cached_property
    def _clusters(self) -> dict[str, Array]:
        """The same for the sample's rows, numbered without gaps."""
        return {
            kind: np.unique(clusters[self.index], return_inverse=True)[1]
            for kind, clusters in self._clusterings.items()
        }

    def _of_numbers(self, values: Array) -> Histogram:
        if np.isnan(values).all():
            return self._histogram(values, np.array([]))
        bounds = float(np.nanmin(values)), float(np.nanmax(values))
        lone = np.zeros(len(values), bool)
        for marks in (values == end for end in bounds):
            if marks.sum() == 1 or any(not np.ptp(c[marks]) for c in self._clusters.values()):
                lone |= marks
        return replace(self._histogram(values, _edges(values, NUMBER_BINS), lone), bounds=bounds)

    def _lone_levels(self, ranks: Array, levels: int) -> Array:
        """Those of one row or one cluster. Their share is the one to expect of unseen levels (Good 1953)."""
        ranks = ranks[self.eligible]
        known = ~np.isnan(ranks)
        rows, codes = self.eligible[known], ranks[known].astype(np.int64)
        lone = np.bincount(codes, minlength=levels) == 1
        for clusters in self._clusterings.values():
            one_owner = np.zeros(levels, np.int64)
            one_owner[codes] = clusters[rows]
            lone |= np.bincount(codes, one_owner[codes] != clusters[rows], levels) == 0
        return np.flatnonzero(lone)

    def _histogram(self, values: Array, edges: Array, lone: Array | bool = False) -> Histogram:
        count = len(edges) + 3
        bins = np.where(lone, count - 2, np.searchsorted(edges, values))
        bins[np.isnan(values)] = count - 1
        correlations = {
            kind: _correlation(bins, count, clusters) for kind, clusters in self._clusters.items()
        }
        sizes = {kind: cluster_size(clusters) for kind, clusters in self._clusters.items()}
        if self.rows.has_duplicates and GROUP in sizes:
            sizes[GROUP] = _group_size(self.rows, self.index)
        effective_rows = len(values) / design_effect(correlations, sizes)
        counts = np.bincount(bins, minlength=count).tolist()
        return Histogram(edges.tolist(), counts, effective_rows, correlations)


def _group_size(rows: Rows, index: Array) -> float:
    if (groups := rows.splitter.keys.groups) is None:
        return 1.0
    if rows.has_duplicates:  # one very common row is a common value, and not one large unit
        return len(index) / count_distinct(groups[index])
    return cluster_size(groups[index])


def _period(rows: Rows) -> float | None:
    """A sixtieth of training's time, or the step between its times if that is longer."""
    if (times := rows.splitter.keys.times) is None:
        return None
    distinct = np.unique(times[rows.live])
    low, high = np.quantile(distinct, [0.02, 0.98])  # a stray date must not stretch it
    return float(max((high - low) / PERIODS, np.diff(distinct).min()))


def _edges(values: Array, most: int) -> Array:
    """Halfway between values, for bins of about equal shares. A common value has a bin of its own."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= most:
        return np.asarray(middles)
    bins = int(np.clip(counts.sum() // ROWS_A_BIN, 2, most))
    share = counts.sum() / bins
    ends = np.searchsorted(np.cumsum(counts), share * np.arange(1, bins))
    common = np.flatnonzero(counts >= share / 2)
    places = np.unique(np.concatenate([ends, common, common - 1]).clip(0, len(middles) - 1))
    return np.asarray(middles[places])


def _agreed_edges(values: Array, folds: Array) -> Array:
    """Near the deciles, where the folds agree on the share below.

    A new row gets the mean of the folds' models. Where many rows are alike, an edge that parts one
    fold's prediction for them from another's would put all such new rows on one side.
    """
    edges = _edges(values, 10 * NUMBER_BINS)
    sizes = np.bincount(folds)
    below = _cross_counts(folds, np.searchsorted(edges, values), len(edges) + 1).cumsum(1)[:, :-1]
    shares = below.sum(0) / len(values)
    scatter = sizes @ (below / sizes[:, None] - shares) ** 2 / len(values)
    by_chance = shares * (1 - shares) * len(sizes) / len(values)
    if not (agreed := scatter <= 2 * by_chance + FOLD_TOLERANCE**2).any():
        return edges[:0]
    gaps = np.abs(shares[agreed] - np.arange(1, NUMBER_BINS)[:, None] / NUMBER_BINS)
    return np.unique(edges[agreed][gaps.argmin(1)])


def _correlation(bins: Array, count: int, clusters: Array) -> float:
    """The greatest intraclass correlation of being in one bin, or below one edge."""
    by_bin = _cross_counts(clusters, bins, count)
    hits, sizes = np.hstack([by_bin, by_bin.cumsum(1)]), by_bin.sum(1).astype(float)
    shares = hits.sum(0) / len(bins)
    varies = (shares > 0) & (shares < 1)
    hits, shares = hits[:, varies], shares[varies]
    scatter = ((hits - np.outer(sizes, shares)) ** 2).sum(0) / (shares * (1 - shares))
    return min(1.0, float(((scatter - len(bins)) / (sizes @ (sizes - 1))).max(initial=0)))


def _cross_counts(groups: Array, bins: Array, count: int) -> Array:
    """[group, bin] rows."""
    cells = (int(groups.max()) + 1) * count
    return np.bincount(groups * count + bins, minlength=cells).reshape(-1, count)
