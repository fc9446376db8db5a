"""What `ensemble` and `blend` write about their out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from outfold.columns.features import Features
from outfold.ensembles.blending.scores import Coverage
from outfold.ensembles.blending.weighing import Weighing
from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.inputs.model_columns import Form, column_names
from outfold.ensembles.inputs.rows import Rows, lacking
from outfold.ensembles.inputs.unseen import TestRows
from outfold.ensembles.inspection.cells import Cells
from outfold.ensembles.inspection.diagnostics import Insights
from outfold.ensembles.inspection.errors import find_errors, worst_rows
from outfold.ensembles.inspection.importance import Drivers
from outfold.ensembles.inspection.keeping import fewest_models
from outfold.ensembles.model.explaining import typical_rows
from outfold.ensembles.model.intervals import Ranges, calibrate
from outfold.ensembles.model.predictions import combine
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.report.summary import (
    BlendCharts,
    BlendSummary,
    Calibration,
    Correlation,
    ModelScore,
)
from outfold.ensembles.threads import all_cores
from outfold.runs.summary import Outcome
from outfold.tables.writing import write_csv
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.values import Z_95, Array

MODELS_CORRELATED = 10
CALIBRATION_BINS = 20
MAIN_COLUMNS = 2
# Predictions hardly compress, and trying takes most of the time that writing them does.
PLAIN = {"use_dictionary": False, "compression": "none", "write_statistics": False}


def blended(rows: Rows, oof: dict[str, Array], weighing: Weighing) -> Array:
    """The blend's out-of-fold predictions, for the rows that every model has predicted."""
    picked = weighing.methods[weighing.method]
    blend = combine(rows.metric, picked.weights, picked.intercept, oof, len(rows))
    for values in oof.values():
        blend[lacking(values)] = np.nan
    return weighing.rounding.apply(blend) if weighing.rounding else blend


def saved_model(
    rows: Rows,
    weighing: Weighing,
    outside: dict[str, Array],
    forms: dict[str, Form],
    blend: Array,
    features: Features | None = None,
) -> SavedModel:
    picked = weighing.methods[weighing.method]
    return SavedModel(
        target=rows.roles.target,
        id=rows.roles.id,
        metric=rows.metric.spec,
        weights=picked.weights,
        intercept=picked.intercept,
        rounding=weighing.rounding,
        typical=typical_rows(features, outside, blend, rows.scored([blend])),
        labels=rows.labels,
        exposure=rows.roles.exposure,
        exposure_notation=rows.roles.exposure_notation,
        forms={name: form for name, form in forms.items() if form != "plain"},
    )


def calibrated(level: float, rows: Rows, blend: Array, spread: Array) -> tuple[Ranges, Coverage]:
    """`spread` is each row's likely error, out of fold."""
    scored = rows.scored([blend])
    expected, observed = rows.observed.expected(blend)[scored], rows.observed.take(scored)
    ranges = calibrate(level, expected, spread[scored], observed.target, observed.weights)
    low, high = ranges.bounds(expected, spread[scored])
    inside = (low <= observed.target) & (observed.target <= high)
    coverage, width = (float(np.average(v, weights=observed.weights)) for v in (inside, high - low))
    return ranges, Coverage(level, coverage, width)


def conclude(
    folder: Path,
    rows: Rows,
    oof: dict[str, Array],
    weighing: Weighing,
    trained: Mapping[str, Fitted],
    coverage: Coverage | None,
    drivers: Drivers | None = None,
) -> Outcome:
    """Writes oof.parquet, weights.csv and importance.csv."""
    picked = weighing.methods[weighing.method]
    metric = rows.metric
    blend = blended(rows, oof, weighing)
    scored = rows.scored([blend])
    observed = rows.observed.take(scored)
    _write_oof(folder, rows, oof | {"blend": blend}, weighing.held_out, made_here=bool(trained))
    models = _model_scores(rows, oof, scored)
    for name, fit in trained.items():
        models[name] = replace(
            models[name], rounds=fit.rounds, seconds=fit.seconds, settings=fit.model
        )
    write_csv(
        folder / "weights.csv",
        ["model", "weight", "posterior_low", "posterior_high", metric.spec.name],
        (
            [name, w, *weighing.intervals[name], models[name].score]
            for name, w in picked.weights.items()
        ),
    )
    importance, effects, main = None, [], []
    if drivers:
        importance, training = drivers.importance(), drivers.training
        write_csv(folder / "importance.csv", ["feature", "importance"], importance.items())
        effects = drivers.effects(importance)
        main = [
            Cells.of(own.column, training.columns, training.features)
            for own in effects[:MAIN_COLUMNS]
        ]
    held = rows.live & ~lacking(weighing.held_out)
    constant = np.broadcast_to(metric.best_constant(observed), (held.sum(), *metric.shape))
    held_out = {f"held_out_{name}": score for name, score in weighing.other_held_out.items()}
    summary = BlendSummary(
        target=rows.roles.target,
        rows=len(observed),
        metric=metric.spec.name,
        metric_parameter=metric.spec.parameter,
        classes=rows.labels or None,
        method=weighing.method,
        weights=picked.weights,
        intercept=picked.intercept,
        score=metric.score(blend[scored], observed) if weighing.rounding else picked.score,
        held_out_score=weighing.held_out_score,
        rounded=bool(weighing.rounding) or None,
        baseline=metric.score(metric.constant_predictions(observed), observed),
        held_out_baseline=metric.score(constant, rows.observed.take(held)),
        reason=weighing.reason,
        weight_intervals=weighing.weight_intervals,
        other_scores=metric.other_scores(blend[scored], observed) | held_out,
        interval=coverage,
        gain=weighing.gain,
        intervals=weighing.intervals,
        methods=weighing.methods,
        chains=weighing.chains,
        models=models,
        total_ratio=None if metric.classifies else _total_ratio(blend[scored], observed),
        importance=importance,
        seconds=weighing.seconds,
    )
    sample = np.flatnonzero(scored)[:: 1 + summary.rows // 50_000]
    correlation = _correlation(rows, oof, picked.weights, sample)
    calibration = _calibration(metric, weighing.held_out[held], rows.observed.take(held))
    if calibration.points:
        worst = rows.observed.take(index := worst_rows(rows, weighing.held_out))
        points = [worst.expected(weighing.held_out[index]).tolist(), worst.target.tolist()]
        calibration = replace(calibration, worst=points)
    errors = find_errors(rows, weighing.held_out, main)
    insights = Insights(errors, fewest_models(rows, oof, weighing, trained), effects)
    return Outcome(summary, BlendCharts(weighing.traces, correlation, calibration, insights))


def _model_scores(rows: Rows, oof: dict[str, Array], scored: Array) -> dict[str, ModelScore]:
    folds = [
        np.flatnonzero(scored & (rows.splitter.folds == fold))
        for fold in np.unique(rows.splitter.folds[scored])
    ]
    parts = [(index, rows.observed.take(index)) for index in (np.flatnonzero(scored), *folds)]

    def score(values: Array) -> ModelScore:
        whole, *by_fold = (rows.metric.score(values[index], observed) for index, observed in parts)
        return ModelScore(whole, float(np.std(by_fold, ddof=1)))

    with all_cores() as pool:
        return dict(zip(oof, pool.map(score, oof.values()), strict=True))


def _total_ratio(blend: Array, observed: Observed) -> float | None:
    total = float(observed.target @ observed.weights)
    if abs(total) < 0.05 * float(np.abs(observed.target) @ observed.weights):
        return None  # gains and losses cancel, so a ratio means nothing
    return float(observed.expected(blend) @ observed.weights) / total


def _write_oof(
    folder: Path, rows: Rows, predictions: dict[str, Array], held_out: Array, made_here: bool
) -> None:
    """Predictions made here have every row and its fold. Others keep only the rows that they all have."""
    columns = {rows.roles.id: rows.roles.ids} if rows.roles.id else {}
    target = pa.array(rows.target, from_pandas=True)
    columns[rows.roles.target] = (
        pa.array(rows.labels).take(target.cast(pa.int64())) if rows.labels else target
    )
    if made_here or rows.roles.fold_names:
        folds = pa.array(rows.splitter.folds, mask=rows.splitter.folds < 0)
        columns["fold"] = rows.roles.fold_names.take(folds) if rows.roles.fold_names else folds
    columns |= _model_columns(rows, rows.observed.exposure, predictions)
    # What `compare` and a later `blend` need to score these same rows.
    details = {
        "weight": rows.observed.weights,
        "exposure": rows.observed.exposure,
        "group": rows.splitter.groups,
    }
    details["time" if rows.splitter.is_forward else "fold"] = rows.splitter.folds
    details = {name: values for name, values in details.items() if values is not None}
    details |= _model_columns(rows, rows.observed.exposure, {"held_out": held_out})
    absent = lacking(predictions["blend"])
    for name, own in (("oof", columns), ("held_out", details)):
        table = pa.table(own) if made_here or not absent.any() else pa.table(own).filter(~absent)
        parquet.write_table(table, folder / f"{name}.parquet", **(PLAIN if name == "oof" else {}))


def write_test_models(
    folder: Path, rows: Rows, test: TestRows, predictions: dict[str, Array]
) -> None:
    roles = {rows.roles.id: test.ids, rows.roles.exposure: test.exposure}
    columns = {name: values for name, values in roles.items() if name and values is not None}
    table = pa.table(columns | _model_columns(rows, test.exposure, predictions))
    parquet.write_table(table, folder / "test_models.parquet", **PLAIN)


def _model_columns(
    rows: Rows, exposure: Array | None, predictions: dict[str, Array]
) -> dict[str, pa.Array]:
    columns: dict[str, Array] = {}
    for name, values in predictions.items():
        own = [values if exposure is None else values * exposure]
        titles = column_names(name, rows.labels)
        columns |= dict(zip(titles, values.T if rows.metric.shape else own, strict=True))
    return {title: pa.array(column, from_pandas=True) for title, column in columns.items()}


def _beside_target(
    metric: Metric, predicted: Array, observed: Observed
) -> tuple[Array, Array, Array]:
    """Flat predictions, outcomes and weights. With several classes, each is a row of its own."""
    if not metric.shape:
        return observed.expected(predicted), observed.target, observed.weights
    occurred = observed.target[:, None] == np.arange(metric.spec.classes)
    return (
        predicted.ravel(),
        occurred.ravel().astype(float),
        observed.weights.repeat(metric.spec.classes),
    )


def _correlation(
    rows: Rows, oof: dict[str, Array], weights: dict[str, float], sample: Array
) -> Correlation:
    names = sorted(oof, key=lambda name: -abs(weights[name]))[:MODELS_CORRELATED]
    pairs = (
        _beside_target(rows.metric, oof[name][sample], rows.observed.take(sample)) for name in names
    )
    errors = np.array([predicted - actual for predicted, actual, _ in pairs])
    with np.errstate(all="ignore"):
        matrix = np.nan_to_num(np.atleast_2d(np.corrcoef(errors)))
    return Correlation(names, matrix.round(4).tolist())


def _calibration(metric: Metric, blend: Array, observed: Observed) -> Calibration:
    sample = slice(None, None, 1 + len(blend) // 200_000)
    predicted, actual, weights = _beside_target(metric, blend[sample], observed.take(sample))
    order = np.argsort(predicted, kind="stable")
    centres, bands = [], []
    for rows in np.array_split(order, min(CALIBRATION_BINS, 1 + len(order) // 30)):
        own = Observed(actual[rows], weights[rows])
        if metric.ignores_distance:
            low, high = np.quantile(own.target, [0.25, 0.75]).tolist()
            centres.append(float(np.median(predicted[rows])))
            bands.append([low, float(metric.best_constant(own)), high])
        else:
            mean = float(np.average(own.target, weights=own.weights))
            margin = Z_95 * float(
                np.linalg.norm((own.target - mean) * own.weights) / own.weights.sum()
            )
            centres.append(float(np.average(predicted[rows], weights=own.weights)))
            bands.append([mean - margin, mean, mean + margin])
    # Points that are mostly 0 or 1 would only flatten the curve.
    points = order[:: 1 + len(order) // 1200]
    discrete = metric.classifies or np.mean(actual == 0) > 0.5
    return Calibration(
        centres, bands, [] if discrete else [predicted[points].tolist(), actual[points].tolist()]
    )
