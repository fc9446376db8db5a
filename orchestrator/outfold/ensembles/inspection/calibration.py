"""Predictions beside what happened, and how alike the models' errors are."""

import numpy as np

from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.inspection.diagnostics import Calibration, Correlation
from outfold.ensembles.inspection.errors import worst_rows
from outfold.ensembles.inspection.scoring import ScoredRows
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.values import Z_95, Array

MODELS_CORRELATED = 10
BINS = 20


def error_correlation(blend: Blend) -> Correlation:
    """Of the models with most weight."""
    weights, index = blend.shipped.ensemble.weights, blend.weighing.index
    names = sorted(weights, key=lambda name: -abs(weights[name]))[:MODELS_CORRELATED]
    index = index[:: 1 + len(index) // 50_000]
    metric, observed = blend.rows.metric, blend.rows.observed.take(index)
    pairs = (_beside_target(metric, blend.candidates.kept[name][index], observed) for name in names)
    errors = np.array([predicted - actual for predicted, actual, _ in pairs])
    with np.errstate(all="ignore"):
        matrix = np.nan_to_num(np.atleast_2d(np.corrcoef(errors)))
    return Correlation(names, matrix.round(4).tolist())


def calibration(rows: ScoredRows, values: Array) -> Calibration:
    """Of several quantiles, the central one's."""
    worst, values = worst_rows(rows, values), rows.metric.central_values(values)
    metric, observed = rows.metric.central, rows.observed
    sample = slice(None, None, 1 + len(values) // 200_000)
    predicted, actual, weights = _beside_target(metric, values[sample], observed.take(sample))
    order = np.argsort(predicted, kind="stable")
    centres, bands = [], []
    for part in np.array_split(order, min(BINS, 1 + len(order) // 30)):
        band = Observed(actual[part], weights[part])
        if metric.ignores_distance:
            low, high = np.quantile(band.target, [0.25, 0.75]).tolist()
            centres.append(float(np.median(predicted[part])))
            bands.append([low, float(metric.best_constant(band)), high])
        else:
            mean = float(np.average(band.target, weights=band.weights))
            error = float(np.linalg.norm((band.target - mean) * band.weights) / band.weights.sum())
            centres.append(float(np.average(predicted[part], weights=band.weights)))
            band_ends = mean + Z_95 * error * np.array([-1, 0, 1])
            bands.append((band_ends.clip(0, 1) if metric.classifies else band_ends).tolist())
    if metric.classifies or np.mean(actual == 0) > 0.5:  # such points would only flatten the curve
        return Calibration(centres, bands, [])
    points = order[:: 1 + len(order) // 1200]
    return Calibration(
        centres,
        bands,
        [predicted[points].tolist(), actual[points].tolist()],
        [observed.expected(values)[worst].tolist(), observed.target[worst].tolist()],
    )


def _beside_target(
    metric: Metric, predicted: Array, observed: Observed
) -> tuple[Array, Array, Array]:
    """Flat predictions, outcomes and weights. With several classes, each is a row of its own."""
    if not metric.central.shape:
        return (
            observed.expected(metric.central_values(predicted)),
            observed.target,
            observed.weights,
        )
    classes = metric.spec.classes
    occurred = observed.target[:, None] == np.arange(classes)
    return predicted.ravel(), occurred.ravel().astype(float), observed.weights.repeat(classes)
