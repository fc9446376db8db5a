"""From a fitted blend to its summary and charts."""

from dataclasses import replace

import numpy as np

from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.blending.held_out import HeldOut
from outfold.ensembles.blending.scores import MethodScore
from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.inputs.settings import portable
from outfold.ensembles.inspection.calibration import calibration, error_correlation
from outfold.ensembles.inspection.decisions import judge_labels
from outfold.ensembles.inspection.diagnostics import Diagnostics
from outfold.ensembles.inspection.errors import find_errors
from outfold.ensembles.inspection.importance import Inspector
from outfold.ensembles.inspection.incumbent import compare_with
from outfold.ensembles.inspection.keeping import fewest_models
from outfold.ensembles.inspection.scoring import ScoredRows
from outfold.ensembles.inspection.segments import segments
from outfold.ensembles.inspection.summarising import summarise
from outfold.ensembles.model.postprocessing.rounding import Rounding
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.report.outputs import write_out_of_fold, write_tables_of
from outfold.ensembles.report.summary import BlendCharts, BlendSummary, ModelScore
from outfold.ensembles.threads import all_cores
from outfold.reports.wording import amount
from outfold.runs.session import Session
from outfold.runs.summary import Outcome
from outfold_tasks.blending.methods import CONSTANT
from outfold_tasks.records import to_json
from outfold_tasks.values import Z_95, Array

MAIN_COLUMNS = 2  # by which errors are broken down


def conclude(
    session: Session,
    blend: Blend,
    model: SavedModel,
    trained: dict[str, Fitted],
    inspector: Inspector | None = None,
) -> Outcome:
    """Also writes the model, and the tables of out-of-fold predictions, weights and importance."""
    session.begin_report()
    # In this order, since each holds every method's predictions for a while.
    in_sample, held_out = _in_sample_scores(blend), HeldOut.of(blend)
    methods = _method_scores(blend, in_sample, held_out)
    rivals = {name: held_out.by_method[name] for name in ("best_single", CONSTANT)}
    held_out = replace(held_out, by_method=rivals)
    for processor in blend.shipped.ensemble.post_processors:
        if note := processor.describe():
            session.note(note)
    if blend.shipped.method == CONSTANT:
        session.note(f"Warning: every row gets the same prediction. {blend.shipped.reason}")
    if (ordinary := ~held_out.rows.outliers).any() and not ordinary.all():
        metric, observed = blend.rows.metric, held_out.rows.observed.take(ordinary)
        without = metric.score(held_out.values[ordinary], observed)
        session.note(f"Without the outliers, the held-out {metric.label} is {amount(without, 5)}.")
    summary = _with_comparisons(_summary(session, blend, methods, held_out, trained), held_out)
    keep = fewest_models(blend, held_out, trained) if summary.has_skill else None
    effects, main_columns = [], []
    if inspector:  # last, as it takes what time is left
        summary = replace(summary, importance=(importance := inspector.importance()))
        effects = inspector.effects(importance)
        main_columns = [inspector.cells(effect.column) for effect in effects[:MAIN_COLUMNS]]
    training = summarise(blend, model.columns, summary.importance or {})
    replace(model, training=training).save(session.draft)
    write_out_of_fold(session.draft, blend, held_out, trained_here=bool(trained))
    write_tables_of(session.draft, summary)
    losses = blend.weighing.chains.losses
    errors = find_errors(held_out, main_columns)
    charts = BlendCharts(
        traces=losses[:8, :: 1 + losses.shape[1] // 300].tolist(),
        correlation=error_correlation(blend),
        calibration=calibration(ScoredRows.of(held_out.rows), held_out.values),
        insights=Diagnostics(errors, keep, effects),
    )
    return Outcome(
        summary, charts, len(blend.rows.sample.whole if blend.rows.sample else blend.rows)
    )


def _summary(
    session: Session,
    blend: Blend,
    methods: dict[str, MethodScore],
    held_out: HeldOut,
    trained: dict[str, Fitted],
) -> BlendSummary:
    shipped, weighing, metric = blend.shipped, blend.weighing, blend.rows.metric
    observed, in_sample = weighing.rows.observed, blend.in_sample[weighing.index]
    constant = np.broadcast_to(metric.best_constant(observed), held_out.values.shape)
    # Each fold fits its own where one for all would know the future, or is itself what ships.
    by_fold = blend.rows.splitter.is_forward or shipped.method == CONSTANT
    if by_fold and not metric.higher_is_better:
        constant = held_out.by_method[CONSTANT]
    other_scores = _other_scores(held_out.rows, held_out.values)
    scored, name = ScoredRows.of(held_out.rows), metric.spec.name
    influence = scored.influences(held_out.values, [name])[name]
    bounds = held_out.prediction.bounds
    lows, highs = np.quantile(weighing.chains.draws, [0.025, 0.975], axis=(0, 1)).tolist()
    posterior = dict(zip(blend.candidates.kept, zip(lows, highs, strict=True), strict=True))
    job, tries = blend.job, len(blend.candidates.oof)
    searched = tries if blend.candidates.rivals else 1  # its models were bred on every fold
    sampled = shipped.method == "mcmc_mean" and weighing.chains.summary.converged
    return BlendSummary(
        target=blend.rows.roles.target,
        rows=len(observed),
        held_out_rows=len(held_out.rows),
        metric=metric.spec.name,
        metric_parameter=metric.spec.parameter,
        quantiles=metric.spec.levels,
        classes=blend.rows.labels or None,
        method=shipped.method,
        reason=_reason(blend),
        weights=shipped.ensemble.weights,
        intercept=shipped.ensemble.intercept,
        score=metric.score(in_sample, observed),
        held_out_score=held_out.score(held_out.values),
        held_out_interval=scored.score_interval(name, influence),
        rounded=any(isinstance(p, Rounding) for p in shipped.ensemble.post_processors) or None,
        baseline=metric.score(metric.constant_predictions(observed), observed),
        held_out_baseline=held_out.score(constant),
        other_scores=_other_scores(weighing.rows, in_sample)
        | {f"held_out_{name}": score for name, score in other_scores.items()},
        interval=scored.coverage(job.interval, bounds) if job.interval and bounds else None,
        hit_rates=scored.hit_rates(held_out.values),
        total_ratio=held_out.total_ratio(),
        gain=held_out.gain_over(blend.best_single, held_out.by_method["best_single"], searched),
        gain_over_constant=held_out.gain_over("the best constant", constant, tries),
        intervals=posterior,
        weight_intervals=posterior if sampled and not job.is_monotone else _jackknife(blend),
        methods=methods,
        models=_model_scores(blend, held_out, trained),
        chains=weighing.chains.summary,
        seconds={
            "train": session.step_seconds("train"),
            "predict": session.step_seconds("predict"),
            "chains": session.step_seconds("posterior", "chain"),
            "methods": session.step_seconds("weights"),
            "optimum": weighing.weights[()].methods["nonnegative"].seconds,
        },
    )


def _other_scores(rows: Rows, predicted: Array) -> dict[str, float]:
    """With costs, accuracy too is of the labels that they give."""
    names = ["accuracy", "cost"] if rows.costs else []
    of_labels = ScoredRows.of(rows).influences(predicted, names)
    scores = rows.metric.other_scores(predicted, rows.observed)
    return scores | {name: float(values.mean()) for name, values in of_labels.items()}


def _with_comparisons(summary: BlendSummary, held_out: HeldOut) -> BlendSummary:
    """With the baselines, by the columns of --by, and between thresholds."""
    roles, labels, index = held_out.rows.roles, held_out.rows.labels, held_out.index
    rows, predicted = ScoredRows.of(held_out.rows), held_out.values
    baselines = [baseline.take(index) for baseline in roles.baselines]
    by = {g.name: segments(rows, predicted, g.take(index).parts(), baselines) for g in roles.by}
    return replace(
        summary,
        incumbents={b.name: compare_with(rows, predicted, b) for b in baselines} or None,
        by=by or None,
        decisions=judge_labels(rows, predicted, list(map(str, labels))) if labels else None,
    )


def _reason(blend: Blend) -> str:
    shipped, fits = blend.shipped, blend.by_fold.values()
    if not (others := sum(fit.method != shipped.method for fit in fits)):
        return shipped.reason
    return (
        f"{shipped.reason} The blend's held-out score lets each fold pick for itself, and {others} "
        f"of {len(fits)} picked another method."
    )


def _in_sample_scores(blend: Blend) -> dict[str, float]:
    """By method."""
    rows = blend.weighing.rows
    predictions = blend.weighing.predictions((), np.arange(len(rows)))
    with all_cores() as pool:
        scores = pool.map(lambda own: rows.metric.score(own, rows.observed), predictions.values())
        return dict(zip(predictions, scores, strict=True))


def _method_scores(
    blend: Blend, in_sample: dict[str, float], held_out: HeldOut
) -> dict[str, MethodScore]:
    fits = blend.weighing.weights[()].methods
    names = [name for name in fits if name != CONSTANT or blend.shipped.method == CONSTANT]

    def score(name: str) -> MethodScore:
        return MethodScore(
            score=in_sample[name],
            held_out_score=held_out.score(held_out.by_method[name]),
            weights=dict(zip(blend.candidates.kept, fits[name].weights.tolist(), strict=True)),
            intercept=fits[name].intercept,
            duality_gap=fits[name].duality_gap,
        )

    with all_cores() as pool:
        return dict(zip(names, pool.map(score, names), strict=True))


def _model_scores(
    blend: Blend, held_out: HeldOut, trained: dict[str, Fitted]
) -> dict[str, ModelScore]:
    rows, scored, oof = blend.rows, blend.weighing.index, blend.candidates.kept
    folds = rows.splitter.folds[scored]
    indices: list[Array | slice] = [scored if len(scored) < len(rows) else slice(None)]
    indices += [scored[folds == fold] for fold in np.unique(folds)]
    parts = [(index, rows.observed.take(index)) for index in indices]

    def score(name: str) -> ModelScore:
        whole, *by_fold = (rows.metric.score(oof[name][index], seen) for index, seen in parts)
        scores = ModelScore(whole, float(np.std(by_fold, ddof=1)))
        if len(held_out.index) < len(scored):
            scores = replace(scores, held_out_score=held_out.score(oof[name][held_out.index]))
        if fitted := trained.get(name):
            assert blend.features
            settings = portable(to_json(fitted.model), blend.features.sources)
            return replace(scores, rounds=fitted.rounds, seconds=fitted.seconds, settings=settings)
        return scores

    with all_cores() as pool:
        return dict(zip(oof, pool.map(score, oof), strict=True))


def _jackknife(blend: Blend) -> dict[str, tuple[float, float]] | None:
    """From how far each weight moves when it is fitted without a fold (Shao and Wu 1989)."""
    weights, weighing = blend.shipped.ensemble.weights, blend.weighing
    parts = [weighing.weights[fold,] for fold in blend.by_fold]
    refits: Array = np.array(
        [p.methods[blend.shipped.method].weights[: len(weights)] for p in parts]
    )
    if len(parts) < 3 or not np.ptp(refits, axis=0).any():
        return None
    values = np.array(list(weights.values()))
    share = np.mean([part.rows for part in parts]) / len(weighing.rows)
    margins = Z_95 * (share / (1 - share)) ** 0.5 * refits.std(0)
    lows = np.maximum(values - margins, 0 if min(refits.min(), values.min()) >= 0 else -np.inf)
    ends = zip(lows.tolist(), (values + margins).tolist(), strict=True)
    return dict(zip(weights, ends, strict=True))
