"""A model of how large each row's error is likely to be, so that its interval can follow that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from outfold.ensembles.cross_validation import CrossValidation
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.inputs.training import dataset_of
from outfold.ensembles.model.members import Members
from outfold.ensembles.model.postprocessing.base import FittingRows
from outfold.runs.scheduler import Plan
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import fields_of
from outfold_tasks.scaling import single_precision_scale
from outfold_tasks.training.records import FoldModel
from outfold_tasks.values import Array, generator_for

MIN_ROWS, MAX_ROWS = 200, 200_000
FOLDS = 2  # it is fitted anew for each held-out fold, so it must be cheap
SECONDS_A_CELL = 1.5e-6  # of the table, for all those fits
MODEL = ModelSpec(
    loss="tweedie",
    categories="target",
    max_rounds=200,
    params={"eta": 0.15, "max_depth": 4, "min_child_weight": 40, "reg_lambda": 20},
)


@dataclass(frozen=True)
class ErrorModel:
    """Its last feature is (prediction - origin) / unit."""

    folds: list[FoldModel]
    rounds: int
    origin: float
    unit: float

    def predict(self, batch: Batch, expected: Array) -> Array:
        assert batch.features is not None
        features = _with_prediction(batch.features, expected, self.origin, self.unit)
        (sizes,) = self._members.predict(features).values()
        return sizes if batch.exposure is None else np.where(batch.exposure > 0, sizes, 0)

    @cached_property
    def _members(self) -> Members:
        return Members({"errors": [fold.loaded(self.rounds) for fold in self.folds]})

    def __getstate__(self) -> dict[str, Any]:
        return fields_of(self)


def fit_error_model(data: FittingRows, expected: Array) -> Plan[tuple[ErrorModel | None, Array]]:
    """Also each row's expected error, cross-validated by folds of the job's kind; NaN if it has none."""
    rng = generator_for(data.job.seed, "error model")
    index = np.sort(rng.permutation(len(expected))[:MAX_ROWS])
    rows = data.rows.take(index)
    errors = np.abs(rows.target - expected[index])
    errors = errors.clip(max=np.quantile(errors, 0.998))
    splitter = rows.splitter.unstratified().further(FOLDS, rng)
    learnable = [splitter.train_rows(fold).any() for fold in range(splitter.count)]
    if not (data.table and len(rows) >= MIN_ROWS and learnable and all(learnable) and errors.any()):
        return None, np.ones(len(expected))

    metric = metric_for(MetricSpec("tweedie", 1.7, floor=1e-6 * errors.mean()))
    observed = Observed(errors, rows.observed.weights)
    rows = Rows(metric, observed, splitter, np.zeros(len(rows), bool))
    origin, unit = single_precision_scale(expected[index])
    features = FeatureRows(data.table.matrix[data.index[index]])
    features = _with_prediction(features, expected[index], origin, unit)
    dataset = dataset_of(features, [*data.table.levels, 0], rows, data.job.seed)
    validation = CrossValidation(data.folder.put(dataset), rows, data.job.seed)
    model, sources = MODEL, data.table.sources
    if (time := data.rows.roles.time) in sources:  # errors that have been growing go on growing
        model = MODEL.using("trend", sources.index(time))
    fitted = yield from validation.fit("the error model", model)
    sizes = np.full(len(expected), np.nan)
    sizes[index] = fitted.oof
    return ErrorModel(fitted.fold_models(), fitted.rounds, origin, unit), sizes


def _with_prediction(rows: FeatureRows, expected: Array, origin: float, unit: float) -> FeatureRows:
    return FeatureRows(rows.matrix).with_features((expected[:, None] - origin) / unit)
