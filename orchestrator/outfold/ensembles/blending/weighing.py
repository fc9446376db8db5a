"""chains -> pick: from out-of-fold predictions to weights. `ensemble` and `blend` both end here."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outfold.ensembles.blending.chains import Chains, run_chains, walk_of
from outfold.ensembles.blending.scores import ChainsSummary, Gain, MethodScore
from outfold.ensembles.blending.shortlist import Rivals
from outfold.ensembles.inputs import cautions
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.jobs import BlendingJob
from outfold.ensembles.model.rounding import Rounding, find_rounding
from outfold.ensembles.threads import all_cores
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session
from outfold_tasks.blending import picking
from outfold_tasks.blending.methods import NAMES
from outfold_tasks.blending.records import (
    FitWeights,
    FoldedProblem,
    MethodWeights,
    Problem,
    Weights,
)
from outfold_tasks.metrics.base import Metric
from outfold_tasks.splitting.base import NO_FOLD
from outfold_tasks.values import Z_95, Array, seed_for
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

MOST_FOLDS = 5
BLOCK = 4096  # rows, which fit the processor's cache

Fits = dict[str, Weights]  # by method


@dataclass(frozen=True)
class Contest:
    """What the held-out blends are made from."""

    folded: FoldedProblem
    names: list[str]
    models: list[list[int]] | None = None  # for each fold, those that were chosen without it


@dataclass(frozen=True)
class Weighing:
    method: str
    reason: str
    methods: dict[str, MethodScore]
    rounding: Rounding | None
    held_out: Array  # [row] the pick's predictions, with weights fitted without the row's fold
    held_out_score: float
    other_held_out: dict[str, float]  # the pick's scores by other metrics
    gain: Gain
    intervals: dict[str, tuple[float, float]]  # of the chains' posterior
    weight_intervals: dict[str, tuple[float, float]] | None  # of the pick's own weights
    chains: ChainsSummary
    traces: list[list[float]]
    seconds: dict[str, float]

    @property
    def weights(self) -> dict[str, float]:
        return self.methods[self.method].weights


def weigh(
    job: BlendingJob,
    session: Session,
    oof: dict[str, Array],
    outside: Collection[str],
    rows: Rows,
    monotone: bool = False,
    rivals: Rivals | None = None,
) -> Weighing:
    """`outside` names the models that were not trained here. A `monotone` blend has no negative weight.

    If the models trained here were chosen from `rivals`, each fold's held-out blend chooses anew.
    """
    names, metric, scored = list(oof), rows.metric, rows.scored(oof.values())
    observed = rows.observed.take(scored)
    tamed = replace(observed, target=_within_reach(oof, rows)[scored])
    problem = Problem(metric.spec, _stacked(oof, metric, scored), tamed)
    with all_cores() as pool:
        losses = dict(
            zip(
                names,
                pool.map(lambda own: metric.loss(own[scored], tamed), oof.values()),
                strict=True,
            )
        )
    if outside:
        for warning in cautions.about_outside(losses, outside):
            session.note(warning)
    splitter = rows.splitter.take(scored).merged(MOST_FOLDS)
    if splitter.is_forward:  # the first block is only fitted on
        splitter = replace(
            splitter,
            folds=np.where(
                splitter.blocks, splitter.folds - splitter.folds[splitter.blocks > 0].min(), NO_FOLD
            ),
        )
    folded = FoldedProblem(problem, splitter)
    contest = Contest(folded, names)
    if rivals and rivals.oof.keys() - oof.keys():
        contest = _contest(folded, rivals, {name: oof[name] for name in outside}, scored)
    chains, fits, parts = _fit(job, session, folded, contest)
    by_fold = [part.methods for part in parts]
    share = float(np.mean([part.rows for part in parts])) / len(observed)
    if monotone:
        fits, *by_fold = (_without_negatives(own) for own in (fits, *by_fold))

    # Methods are compared on the tamed target, and their scores are given on the real one.
    held = np.flatnonzero(folded.splitter.folds != NO_FOLD)
    held_observed, held_tamed = observed.take(held), tamed.take(held)

    def judged(name: str) -> tuple[Array, Array, MethodScore]:
        own = _held_out(contest.folded, metric, [fit[name].weights for fit in by_fold])[held]
        margins = problem.predictions @ fits[name].weights
        intercept = metric.balance(margins, observed)
        score = MethodScore(
            score=metric.score(metric.from_margins(margins + intercept), observed),
            held_out_score=metric.score(own, held_observed),
            weights=dict(zip(names, fits[name].weights.tolist(), strict=True)),
            intercept=np.ravel(intercept).tolist() if metric.has_intercept else None,
            duality_gap=fits[name].duality_gap,
        )
        return own, metric.influence(own, held_tamed), score

    held_out, influences, methods = {}, {}, {}
    tried = [name for name in NAMES if name in fits]
    with all_cores() as pool:
        for name, found in zip(tried, pool.map(judged, tried), strict=True):
            held_out[name], influences[name], methods[name] = found
    clusters = (
        np.arange(len(held)) if rows.splitter.groups is None else rows.splitter.groups[scored][held]
    )
    picked, reason = _pick(job, session, influences, clusters, chains.summary)
    best, rounding = held_out[picked], None
    if job.rounding == "auto" and not job.method:
        rounding = find_rounding(metric, best, held_tamed, clusters)
    if rounding:
        best = rounding.apply(best)
        session.note(
            f"Predictions are rounded to targets that occur, which takes the held-out {metric.label} from "
            f"{methods[picked].held_out_score:.5g} to {metric.score(best, held_observed):.5g}. "
            "To keep them as they are, give --rounding never."
        )
    all_held_out = np.full((len(scored), *metric.shape), np.nan)
    all_held_out[np.flatnonzero(scored)[held]] = best
    if (ordinary := ~rows.outliers[scored][held]).any() and not ordinary.all():
        without = metric.score(best[ordinary], observed.take(held[ordinary]))
        session.note(f"Without the far targets, the held-out {metric.label} is {without:.5g}.")

    single = min(names, key=losses.__getitem__)
    baseline = metric.influence(oof[single][scored][held], held_tamed)
    gain, error = picking.paired_gain(baseline, metric.influence(best, held_tamed), clusters)
    single_score = metric.score(oof[single][scored][held], held_observed)
    lows, highs = np.quantile(chains.draws, [0.025, 0.975], axis=(0, 1)).tolist()
    intervals = dict(zip(names, zip(lows, highs, strict=True), strict=True))
    refits = [dict(zip(contest.names, own[picked].weights, strict=True)) for own in by_fold]
    sampled = picked == "mcmc_mean" and chains.summary.converged and not monotone
    return Weighing(
        method=picked,
        reason=reason,
        methods=methods,
        rounding=rounding,
        held_out=all_held_out,
        held_out_score=metric.score(best, held_observed),
        other_held_out=metric.other_scores(best, held_observed),
        gain=Gain(single, gain, (gain - Z_95 * error, gain + Z_95 * error), single_score),
        intervals=intervals,
        weight_intervals=intervals
        if sampled
        else _jackknife(methods[picked].weights, refits, share),
        chains=chains.summary,
        traces=chains.losses[:8, :: 1 + chains.losses.shape[1] // 300].tolist(),
        seconds={
            "train": session.step_seconds("train"),
            "predict": session.step_seconds("predict"),
            "chains": session.step_seconds("posterior", "chain"),
            "methods": session.step_seconds("weights"),
            "optimum": fits["nonnegative"].seconds,
        },
    )


def _contest(
    folded: FoldedProblem, rivals: Rivals, outside: dict[str, Array], scored: Array
) -> Contest:
    def chosen(fold: int) -> list[str]:
        fitting = scored.copy()
        fitting[scored] = folded.splitter.train_rows(fold)
        return [*rivals.shortlist(rows=fitting), *outside]

    with all_cores() as pool:
        shortlists = list(pool.map(chosen, range(folded.splitter.folds.max() + 1)))
    names, oof = sorted({name for own in shortlists for name in own}), rivals.oof | outside
    margins = _stacked({name: oof[name] for name in names}, rivals.rows.metric, scored)
    wide = replace(folded, problem=replace(folded.problem, predictions=margins))
    return Contest(wide, names, [[names.index(name) for name in own] for own in shortlists])


def _fit(
    job: BlendingJob, session: Session, folded: FoldedProblem, contest: Contest
) -> tuple[Chains, Fits, list[MethodWeights]]:
    """The chains, each method's weights on all rows, and those without each fold."""
    data, metric = session.folder.put(folded), folded.problem.metric
    wide = session.folder.put(contest.folded) if contest.models else data
    count = int(folded.splitter.folds.max()) + 1

    def step(label: str, fold: int | None, models: list[int] | None, **inputs: Artifact) -> Step:
        seed = seed_for(job.seed, "held out", fold)
        return Step(FitWeights(metric, fold, walk_of(job), seed, models), label, inputs)

    def fit_methods() -> Plan[list[MethodWeights]]:
        (whole,) = yield [step("weights on all rows", None, None, data=data)]
        near = {} if contest.models else {"near": whole}
        parts = yield [
            step(f"weights without fold {fold}", fold, models, data=wide, **near)
            for fold, models in enumerate(contest.models or [None] * count)
        ]
        return [artifact.read(MethodWeights) for artifact in (whole, *parts)]

    plans: list[Plan[Any]] = [run_chains(job, metric, data), fit_methods()]
    chains, (whole, *by_fold) = session.run(Stage("blend", job.chains + count + 2), "mcmc", plans)
    sampled = {"mcmc_mean": Weights(chains.draws.mean((0, 1))), "mcmc_best": Weights(chains.best)}
    return chains, whole.methods | sampled, by_fold


def _pick(
    job: BlendingJob,
    session: Session,
    influences: dict[str, Array],
    clusters: Array,
    chains: ChainsSummary,
) -> tuple[str, str]:
    """And why."""
    if not chains.converged:
        influences = {name: own for name, own in influences.items() if name != "mcmc_mean"}
        verdict = "used only because of --method" if job.method == "mcmc_mean" else "not picked"
        session.note(
            f"Warning: the chains have not converged (R-hat {chains.max_rhat:.3f}, "
            f"effective sample size {chains.min_ess:.0f}), so their mean is {verdict}."
        )
    if job.method:
        return job.method, f"{job.method} was asked for with --method."
    picked, names = picking.pick(influences, clusters), list(influences)
    best = min(names, key=lambda name: influences[name].mean())
    passed = names[: names.index(picked)]
    reason = f"{picked} has the best held-out score"
    if best != picked:
        reason = (
            f"{picked} is steadier than {best}, whose held-out score is better, but not clearly"
        )
    if passed:
        reason += f". Steadier still, but beaten on held-out rows: {', '.join(passed)}"
    return picked, f"{reason}{'' if chains.converged else '. The chains did not converge'}."


def _jackknife(
    weights: dict[str, float], refits: list[dict[str, float]], share: float
) -> dict[str, tuple[float, float]] | None:
    """From how far each weight moves when it is fitted on that `share` of the rows (Shao and Wu 1989)."""
    moves = np.array([[own.get(name, 0.0) for name in weights] for own in refits])
    if len(refits) < 3 or not np.ptp(moves, axis=0).any():
        return None
    values = np.array(list(weights.values()))
    margins = Z_95 * (share / (1 - share)) ** 0.5 * moves.std(0)
    lows = np.maximum(values - margins, 0 if min(moves.min(), values.min()) >= 0 else -np.inf)
    return dict(
        zip(weights, zip(lows.tolist(), (values + margins).tolist(), strict=True), strict=True)
    )


def _within_reach(oof: dict[str, Array], rows: Rows) -> Array:
    """The target, with each outlier pulled in, but still well past every prediction for its row."""
    target, tamed, far = rows.target.copy(), rows.winsorised.target, rows.outliers
    if not far.any():
        return target
    nearby = np.array(
        [tamed[far], *(rows.observed.expected(values)[far] for values in oof.values())]
    )
    margin = np.ptp(tamed[rows.live])
    target[far] = target[far].clip(np.nanmin(nearby, 0) - margin, np.nanmax(nearby, 0) + margin)
    return target


def _without_negatives(fits: Fits) -> Fits:
    """The chains' weights lose their negative parts, and keep their sum."""

    def clipped(weights: Array) -> Weights:
        kept = weights.clip(0)
        return Weights(kept * max(0, weights.sum()) / (kept.sum() or 1))

    return {
        name: fit if fit.weights.min() >= 0 else clipped(fit.weights)
        for name, fit in fits.items()
        if name != "free"
    }


def _stacked(oof: dict[str, Array], metric: Metric, scored: Array) -> Array:
    """[row, (class,) model] margins."""
    index = np.flatnonzero(scored)
    stacked = np.empty((len(index), *metric.shape, len(oof)))

    def fill(at: int) -> None:
        part = slice(at, at + BLOCK)
        rows = part if len(index) == len(scored) else index[part]
        stacked[part] = np.moveaxis(
            metric.margins(np.array([v[rows] for v in oof.values()])), 0, -1
        )

    with all_cores() as pool:
        list(pool.map(fill, range(0, len(index), BLOCK)))
    return stacked


def _held_out(folded: FoldedProblem, metric: Metric, by_fold: list[Array]) -> Array:
    """Each row's prediction, with weights and an intercept that were fitted without its fold."""
    problem, weights = folded.problem, np.transpose(by_fold)
    own = np.zeros(problem.predictions.shape[:-1])
    if not metric.has_intercept:
        for part in (slice(at, at + BLOCK) for at in range(0, len(own), BLOCK)):
            margins = problem.predictions[part] @ weights
            own[part] = margins[np.arange(len(margins)), folded.splitter.folds[part]]
        return metric.from_margins(own)
    for fold, margins in enumerate(np.tensordot(weights, problem.predictions, (0, -1))):
        rows, fitting = folded.splitter.folds == fold, folded.splitter.train_rows(fold)
        own[rows] = margins[rows] + metric.balance(margins[fitting], problem.observed.take(fitting))
    return metric.from_margins(own)
