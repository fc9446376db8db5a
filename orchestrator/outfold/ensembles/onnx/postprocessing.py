"""Each `PostProcessor` in a graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outfold.ensembles.model.postprocessing.duplicates import DuplicateLookup
from outfold.ensembles.model.postprocessing.intervals import PredictionIntervals
from outfold.ensembles.model.postprocessing.quantiles import QuantileCalibration
from outfold.ensembles.model.postprocessing.rounding import Rounding
from outfold.ensembles.onnx import hashes, members
from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.columns import Features
from outfold.ensembles.onnx.tensor import Tensor, apply, traced


@dataclass(frozen=True)
class Predicted:
    """What a `Batch` and its `Prediction` hold, in a graph."""

    rows: Features
    width: int  # of their features
    exposure: Tensor | None
    values: Tensor
    bounds: tuple[Tensor, Tensor] | None = None

    @property
    def amounts(self) -> Tensor:
        return self.values if self.exposure is None else (self.values.T * self.exposure).T


def _duplicates(lookup: DuplicateLookup, so_far: Predicted) -> Predicted:
    rows = hashes.with_short_hashes(so_far.rows) if lookup.short_text_hashes else so_far.rows
    keys = lookup.hashes.view(np.int64)
    order = np.argsort(keys)
    places = ops.find(keys[order], hashes.row_hashes(rows, so_far.width))
    known, places = places < len(keys), places.clip(None, len(keys) - 1)
    totals, weights = (ops.take(table[order], places) for table in (lookup.totals, lookup.weights))
    mixed = (so_far.values * lookup.model_rows + totals).T / (weights + lookup.model_rows)
    return replace(so_far, values=ops.where(known, mixed, so_far.values.T).T)


def _quantiles(calibration: QuantileCalibration, so_far: Predicted) -> Predicted:
    return replace(so_far, values=traced(calibration.adjusted, so_far.values))


def _rounding(rounding: Rounding, so_far: Predicted) -> Predicted:
    common, values = np.array(rounding.values), so_far.values
    nearest = ops.take(common, ops.searchsorted((common[1:] + common[:-1]) / 2, values))
    is_near = apply(np.absolute, nearest - values) <= rounding.reach
    return replace(so_far, values=ops.where(is_near, nearest, values))


def _intervals(intervals: PredictionIntervals, so_far: Predicted) -> Predicted:
    expected = so_far.amounts
    sizes = expected.lift(1.0)
    if errors := intervals.error_model:
        rows = Features(so_far.rows.matrix).with_features((expected - errors.origin) / errors.unit)
        sizes = members.predictions(errors.folds, errors.rounds, rows)
        if so_far.exposure is not None:
            sizes = ops.where(so_far.exposure > 0, sizes, 0)
    band = ops.searchsorted(np.array(intervals.edges), expected)
    low = expected - ops.take(intervals.below, band) * sizes
    high = expected + ops.take(intervals.above, band) * sizes
    if intervals.least is not None:
        low = low.clip(intervals.least, expected)
    return replace(so_far, bounds=(low, high))


# By their names in POST_PROCESSORS.
CONVERSIONS: dict[str, Callable[[Any, Predicted], Predicted]] = {
    "duplicates": _duplicates,
    "quantiles": _quantiles,
    "rounding": _rounding,
    "intervals": _intervals,
}
