"""The one procedure that fits an Ensemble. It runs on all rows to ship, and without each fold to score."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outfold.columns.features import Features
from outfold.ensembles.blending.weighing import (
    Candidates,
    Weighing,
    Without,
    judged_folds,
    weigh,
)
from outfold.ensembles.inputs import cautions
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.rows import Rows, lacking
from outfold.ensembles.jobs import BlendingJob
from outfold.ensembles.model.ensemble import Ensemble
from outfold.ensembles.model.postprocessing import POST_PROCESSORS
from outfold.ensembles.model.postprocessing.base import FittingRows
from outfold.reports.wording import counted
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session
from outfold_tasks.blending import picking
from outfold_tasks.blending.methods import CONSTANT, NAMES
from outfold_tasks.values import Array

MIN_EVENTS = 10  # targets that differ from the usual one; on fewer, fitted weights are noise


@dataclass(frozen=True)
class Fit:
    ensemble: Ensemble
    method: str
    reason: str  # for that method


@dataclass(frozen=True)
class Blend:
    job: BlendingJob
    rows: Rows
    features: Features | None
    candidates: Candidates
    weighing: Weighing
    shipped: Fit
    by_fold: dict[int, Fit]  # each fitted on its fold's training rows alone

    @property
    def best_single(self) -> str:
        weights = self.weighing.weights[()].methods["best_single"].weights
        return list(self.candidates.kept)[int(weights.argmax())]

    @cached_property
    def batch(self) -> Batch:
        """All the job's rows, with every candidate's out-of-fold predictions."""
        features, exposure = (
            self.features.rows if self.features else None,
            self.rows.observed.exposure,
        )
        return Batch(len(self.rows), features, self.candidates.oof, exposure, is_training=True)

    @cached_property
    def in_sample(self) -> Array:
        """The shipped ensemble on the predictions that it was fitted to; NaN where a model has none."""
        values = self.shipped.ensemble.without_additions().predict(self.batch).values
        for predictions in self.candidates.kept.values():
            values[lacking(predictions)] = np.nan
        return values


def fit_blend(
    job: BlendingJob,
    session: Session,
    candidates: Candidates,
    rows: Rows,
    features: Features | None = None,
) -> Blend:
    for warning in cautions.about_outside_rows(rows, candidates.kept, candidates.outside):
        session.note(warning)
    weighing = weigh(job, session, candidates, rows)
    if not (chains := weighing.chains.summary).converged:
        verdict = "used only because of --method" if job.method == "mcmc_mean" else "not picked"
        session.note(
            f"Warning: the chains have not converged (R-hat {chains.max_rhat:.3f}, "
            f"effective sample size {chains.min_ess:.0f}), so their mean is {verdict}."
        )

    def fit(without: Without) -> Plan[Fit]:
        allowed, index = weighing.rows, weighing.index
        if without:
            within = np.flatnonzero(allowed.splitter.train_rows_of_all(without))
            allowed, index = allowed.take(within), index[within]
        data = FittingRows(job, session.folder, allowed, features, index)
        return (yield from fit_ensemble(data, list(candidates.oof), weighing, without))

    folds = list(judged_folds(weighing.rows.splitter, ()))
    plans = map(fit, [(), *((fold,) for fold in folds)])
    stage = Stage("intervals" if job.interval else "blend", 2 * (1 + len(folds)))
    shipped, *by_fold = session.run(stage, "train", plans)
    return Blend(
        job, rows, features, candidates, weighing, shipped, dict(zip(folds, by_fold, strict=True))
    )


def fit_ensemble(
    data: FittingRows, names: list[str], weighing: Weighing, without: Without
) -> Plan[Fit]:
    """Picks a method by cross-validation within those rows, and then fits each post-processor."""
    predictions, judged = _cross_validated(weighing, without)
    method, reason = _pick(data, predictions, judged, weighing.chains.summary.converged)
    picked, predicted = weighing.weights[without].methods[method], predictions[method]
    del predictions  # large, and the plan may wait for steps
    weights = dict(zip(names, picked.weights.tolist(), strict=False))
    ensemble = Ensemble(data.rows.metric, weights, picked.intercept)
    for kind in POST_PROCESSORS.values():
        so_far = predicted
        if ensemble.post_processors:
            so_far = ensemble.without_additions().post_process(predicted, data.batch).values
        processor = kind.fit(data, so_far)
        if isinstance(processor, Generator):
            processor = yield from processor
        if processor:
            ensemble = replace(ensemble, post_processors=[*ensemble.post_processors, processor])
    return Fit(ensemble, method, reason)


def _cross_validated(weighing: Weighing, without: Without) -> tuple[dict[str, Array], Array]:
    """Each method's predictions for a set of rows, and marks for those made without their own fold.

    The others, such as the first block in time, have nothing else to learn from.
    """
    splitter, shape = weighing.rows.splitter, weighing.rows.metric.shape
    within = splitter.train_rows_of_all(without)
    places, judged = np.cumsum(within) - 1, np.zeros(within.sum(), bool)
    parts = {(*without, fold): index for fold, index in judged_folds(splitter, without).items()}
    for index in parts.values():
        judged[places[index]] = True
    if not judged.all():
        parts[without] = np.flatnonzero(within)[~judged]
    predictions = {
        name: np.empty((len(judged), *shape)) for name in weighing.weights[without].methods
    }
    for fitted_without, index in parts.items():
        for name, values in weighing.predictions(fitted_without, index).items():
            predictions[name][places[index]] = values
    return predictions, judged


def _pick(
    data: FittingRows, predictions: dict[str, Array], judged: Array, converged: bool
) -> tuple[str, str]:
    """The method, and the reason for it."""
    if method := data.job.method:
        return method, f"{method} was asked for with --method."
    rows = data.rows
    events = np.count_nonzero(rows.target != np.median(rows.target))
    has_few_events = events < min(MIN_EVENTS, len(rows) / 4)
    names = [name for name in NAMES if name in predictions and (converged or name != "mcmc_mean")]
    if has_few_events and rows.roles.offset:  # a constant would throw the offset away
        return "equal", "There are too few events to weigh models by, so they count equally."
    if has_few_events:
        names = [CONSTANT, "equal"]
    if not judged.any():
        return names[0], f"{names[0]} is the steadiest, and there are too few folds to compare."
    among = slice(None) if judged.all() else judged  # which copies nothing
    observed = rows.winsorised.take(among)
    errors = {name: rows.metric.influence(predictions[name][among], observed) for name in names}
    picked = picking.pick(errors, rows.splitter.clusters[among])
    if has_few_events:
        outcome = "is" if picked == "equal" else "is not"
        return picked, (
            f"With only {counted(int(events), 'event')}, there is too little to weigh models by. Their "
            f"plain average {outcome} clearly better than a constant."
        )
    best = min(names, key=lambda name: errors[name].mean())
    reason = f"{picked} has the best held-out score"
    if best != picked:
        reason = (
            f"{picked} is steadier than {best}, whose held-out score is better, but not clearly"
        )
    if passed := names[: names.index(picked)]:
        reason += f". Steadier still, but beaten on held-out rows: {', '.join(passed)}"
    return picked, f"{reason}{'' if converged else '. The chains did not converge'}."
