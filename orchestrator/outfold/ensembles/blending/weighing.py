"""Every method's weights, on each set of rows that an ensemble will be fitted to or picked by."""

from dataclasses import dataclass, field, replace
from typing import Any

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
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.splitting.base import Splitter
from outfold_tasks.values import Array, seed_for
from outfold_workers.executor import Step

MAX_FOLDS = 5
# From so many rows x models, weights are steady on fewer rows, and each fit takes long.
LARGE, MAX_FOLDS_IF_LARGE = 1_000_000, 3
BLOCK = 4096  # rows, which fit the processor's cache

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
class Weighing:
    rows: Rows  # those that every model has predicted, with their folds merged down to a few
    index: Array  # of those among the job's rows
    margins: Array  # [row, (class,) candidate]
    weights: dict[Without, MethodWeights]
    chains: Chains

    def predictions(self, without: Without, index: Array) -> dict[str, Array]:
        """By method, for the rows at `index`."""
        fits, metric = self.weights[without].methods, self.rows.metric
        matrix = np.transpose([fit.weights for fit in fits.values()])
        margins = self.margins[..., : len(matrix)]
        blocks = [margins[index[at : at + BLOCK]] @ matrix for at in range(0, len(index), BLOCK)]
        blends = np.moveaxis(np.concatenate(blocks), -1, 0)
        return {
            name: metric.from_margins(blend + (fit.intercept or 0))
            for (name, fit), blend in zip(fits.items(), blends, strict=True)
        }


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
    margins, observed = _stacked(oof, metric, index), _within_reach(oof, rows).take(index)
    # A constant needs no predictions, so it learns from the first block in time too.
    overall = constant(metric, rows.observed.take(rows.live), kept)
    rows = rows.take(index)
    large = margins.size >= LARGE and not rows.splitter.is_forward
    rows = replace(rows, splitter=rows.splitter.merged(MAX_FOLDS_IF_LARGE if large else MAX_FOLDS))
    shipped = Problem(metric.spec, margins[..., :kept], observed)
    data = wide = session.folder.put(FoldedProblem(shipped, rows.splitter))
    certain = None
    if candidates.rivals:
        wide = session.folder.put(
            FoldedProblem(Problem(metric.spec, margins, observed), rows.splitter)
        )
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
    methods = fits[()].methods | completed(chains.methods, shipped, monotone)
    methods = {name: methods[name] for name in NAMES if name in methods}
    fits[()] = MethodWeights(methods | {CONSTANT: overall}, len(rows))
    weights = {without: fits[first] for without, first in same_rows.items()}
    return Weighing(rows, index, margins, weights, chains)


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


def _stacked(oof: dict[str, Array], metric: Metric, index: Array) -> Array:
    """[row, (class,) model] margins."""
    stacked = np.empty((len(index), *metric.shape, len(oof)))
    has_every_row = len(index) == len(next(iter(oof.values())))

    def fill(at: int) -> None:
        part = slice(at, at + BLOCK)
        rows = part if has_every_row else index[part]
        block = np.array([values[rows] for values in oof.values()])
        stacked[part] = np.moveaxis(metric.margins(block), 0, -1)

    with all_cores() as pool:
        list(pool.map(fill, range(0, len(index), BLOCK)))
    return stacked
