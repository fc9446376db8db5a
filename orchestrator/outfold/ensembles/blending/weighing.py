"""Every method's weights, on each set of rows that an ensemble will be fitted to or picked by."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from outfold.ensembles.blending.chains import Chains, run_chains, walk_of
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.jobs import BlendingJob
from outfold.ensembles.threads import all_cores
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan, just
from outfold.runs.session import Session
from outfold_tasks.blending.methods import CONSTANT, NAMES, completed, constant
from outfold_tasks.blending.records import FitWeights, FoldedProblem, MethodWeights, Problem
from outfold_tasks.blocks import in_blocks
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.records import Streamed
from outfold_tasks.splitting.base import Splitter
from outfold_tasks.values import Array, seed_for
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

MAX_FOLDS = 5
# From so many rows x models, weights are steady on fewer rows, and each fit takes long.
LARGE, MAX_FOLDS_IF_LARGE = 1_000_000, 3
# Rows: that fit the processor's cache, that are worth a call for each model, and that are written.
BLOCK, GATHERED_BLOCK, STREAMED_BLOCK = 1024, 4096, 16_384

Without = tuple[int, ...]  # a set of rows: those that all these folds may learn from


@dataclass(frozen=True)
class Candidates:
    """Out-of-fold predictions, by model."""

    kept: dict[str, Array]  # those that may be shipped
    # Those that a search passed over. Choosing is fitting, so each held-out fold chooses again.
    rivals: dict[str, Array] = field(default_factory=dict)
    certain: list[str] = field(default_factory=list)  # never passed over
    outside: list[str] = field(default_factory=list)  # not trained here
    shortlisted: int = 0  # how many the search kept at most, beside those that are certain

    @property
    def oof(self) -> dict[str, Array]:
        return self.kept | self.rivals


@dataclass(frozen=True)
class Margins:
    """The candidates' margins, which are stacked only a block at a time: whole, that is a large copy."""

    by_model: list[Array]  # [row of the job(, class)]
    index: Array  # of the rows that they all have

    def of(self, rows: Array | slice, models: Iterable[int]) -> Array:
        """[row, (class,) model], for some of those rows."""
        index, chosen = self.index[rows], [self.by_model[at] for at in models]
        stack = np.empty((len(chosen), len(index), *chosen[0].shape[1:]))
        for margins, own in zip(chosen, stack, strict=True):
            margins.take(index, 0, own, "clip")  # no other mode writes straight into `own`
        return np.moveaxis(stack, 0, -1)

    def streamed(self, models: int) -> Array:
        """Of the first so many, for a record that is about to be written."""
        shape = len(self.index), *self.by_model[0].shape[1:], models

        def blocks() -> Iterator[Array]:
            for part in in_blocks(shape[0], STREAMED_BLOCK):
                block = np.empty((len(self.index[part]), *shape[1:]))
                for rows in in_blocks(len(block), BLOCK):
                    own = slice(part.start + rows.start, part.start + rows.stop)
                    block[rows] = self.of(own, range(models))
                yield block

        return cast(Array, Streamed(shape, blocks))


@dataclass(frozen=True)
class Weighing:
    rows: Rows  # those that every model has predicted, with their folds merged down to a few
    index: Array  # of those among the job's rows
    margins: Margins
    weights: dict[Without, MethodWeights]
    chains: Chains

    def predictions(self, without: Without, index: Array) -> dict[str, Array]:
        """By method, for the rows at `index`."""
        fits, metric = self.weights[without].methods, self.rows.metric
        matrix = np.array([fit.weights for fit in fits.values()])
        blends = {name: np.empty((len(index), *metric.shape)) for name in fits}

        def fill(rows: slice) -> None:
            margins = np.moveaxis(self.margins.of(index[rows], range(matrix.shape[1])), -1, 0)
            for name, blend in zip(fits, np.tensordot(matrix, margins, 1), strict=True):
                blends[name][rows] = metric.from_margins(blend + (fits[name].intercept or 0))

        with all_cores() as pool:
            list(pool.map(fill, in_blocks(len(index), GATHERED_BLOCK)))
        return blends


def judged_folds(splitter: Splitter, without: Without) -> dict[int, Array]:
    """The test rows of each fold that can be both fitted and judged within a set of rows."""
    within = splitter.train_rows_of_all(without)
    tests = {fold: within & splitter.test_rows(fold) for fold in range(splitter.count)}
    return {
        fold: np.flatnonzero(test)
        for fold, test in tests.items()
        if test.any() and (within & splitter.train_rows(fold)).any()
    }


def weigh(job: BlendingJob, session: Session, candidates: Candidates, rows: Rows) -> Weighing:
    """Runs the chains, and fits weights on all rows, without each fold, and without each pair."""
    oof, metric, kept = candidates.oof, rows.metric, len(candidates.kept)
    index = np.flatnonzero(rows.scored(oof.values()))
    with all_cores() as pool:
        margins = Margins(list(pool.map(partial(_margins, metric), oof.values())), index)
    observed = _within_reach(oof, rows)
    # A constant needs no predictions, so it learns from the first block in time too.
    overall = constant(metric, rows.observed.take(rows.live), kept)
    if len(index) < len(rows):
        rows, observed = rows.take(index), observed.take(index)
    large = (
        len(index) * math.prod(metric.shape) * len(oof) >= LARGE and not rows.splitter.is_forward
    )
    rows = replace(rows, splitter=rows.splitter.merged(MAX_FOLDS_IF_LARGE if large else MAX_FOLDS))

    def put(models: int) -> Artifact:
        problem = Problem(metric.spec, margins.streamed(models), observed)
        return session.folder.put(FoldedProblem(problem, rows.splitter))

    data, certain = put(kept), None
    wide = put(len(oof)) if candidates.rivals else data
    if candidates.rivals and len(oof) - len(candidates.certain) > candidates.shortlisted:
        certain = [list(oof).index(name) for name in candidates.certain]
    monotone = job.is_monotone

    def step(without: Without) -> Step:
        seed = seed_for(job.seed, "held out", *without)
        if not without:
            request = FitWeights(metric.spec, (), walk_of(job), seed, monotone)
            return Step(request, "weights on all rows", {"data": data})
        request = FitWeights(
            metric.spec, without, walk_of(job), seed, monotone, certain, candidates.shortlisted
        )
        return Step(
            request, f"weights without fold {' or '.join(map(str, without))}", {"data": wide}
        )

    same_rows = _row_sets(rows.splitter)
    distinct = list(dict.fromkeys(same_rows.values()))
    plans: list[Plan[Any]] = [run_chains(job, metric.spec, data), just(list(map(step, distinct)))]
    stage = Stage("blend", 1 + job.chains + len(distinct))
    chains, artifacts = session.run(stage, "mcmc", plans)
    fits = dict(zip(distinct, (a.read(MethodWeights) for a in artifacts), strict=True))
    shipped = data.read(FoldedProblem).problem
    methods = fits[()].methods | completed(chains.methods, shipped, monotone)
    methods = {name: methods[name] for name in NAMES if name in methods}
    fits[()] = MethodWeights(methods | {CONSTANT: overall}, len(rows))
    weights = {without: fits[first] for without, first in same_rows.items()}
    return Weighing(rows, index, margins, weights, chains)


def _margins(metric: Metric, predictions: Array) -> Array:
    return np.ascontiguousarray(metric.margins(predictions), float)


def _row_sets(splitter: Splitter) -> dict[Without, Without]:
    """Each set that is needed, and the first that has the same rows."""
    outer = [(fold,) for fold in judged_folds(splitter, ())]
    inner = [(*without, fold) for without in outer for fold in judged_folds(splitter, without)]
    first: dict[bytes, Without] = {}
    return {
        without: first.setdefault(
            np.packbits(splitter.train_rows_of_all(without)).tobytes(), without
        )
        for without in [(), *outer, *inner]
    }


def _within_reach(oof: dict[str, Array], rows: Rows) -> Observed:
    """With each outlier winsorised, but still well past every prediction for its row."""
    observed, outliers = rows.observed, rows.outliers
    if not outliers.any():
        return observed
    target, winsorised = observed.target.copy(), rows.winsorised.target
    predicted = (observed.expected(values)[outliers].T for values in oof.values())
    nearby, margin = np.vstack([winsorised[outliers], *predicted]), np.ptp(winsorised[rows.live])
    low, high = np.nanmin(nearby, 0) - margin, np.nanmax(nearby, 0) + margin
    target[outliers] = target[outliers].clip(low, high)
    return Observed(target, observed.weights, observed.exposure)
