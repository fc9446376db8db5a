"""How large each row's error is likely to be, so that its range can follow it."""

from dataclasses import replace

import numpy as np

from outfold.ensembles.cross_validation import CrossValidation, Fitted
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.inputs.training import Training, dataset_of
from outfold.ensembles.model.predictor import with_prediction
from outfold.ensembles.model.saved_model import Spread
from outfold.runs.progress import Stage
from outfold.runs.session import Session
from outfold_tasks.features.fold import PARTS
from outfold_tasks.learners.model import Model
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.scaling import single_precision_scale
from outfold_tasks.splitting.given import Given
from outfold_tasks.values import Array

SECONDS_A_CELL = 1.5e-6  # of the table, to train it
SPREAD_MODEL = Model(
    loss="tweedie",
    categories="target",
    most_rounds=200,
    params={"eta": 0.15, "max_depth": 4, "min_child_weight": 40, "reg_lambda": 20},
)


def fit_spread(
    session: Session, training: Training, expected: Array, scored: Array
) -> tuple[Fitted, Spread]:
    """A model of each row's absolute error, cross-validated as the others are."""
    rows, slices = training.rows, training.dataset.slices
    errors = np.where(scored, np.abs(rows.target - expected), 0)
    errors = errors.clip(max=np.quantile(errors[scored], 0.998))
    metric = metric_for(MetricSpec("tweedie", 1.7, floor=1e-6 * errors[scored].mean() or 1))
    # The inner folds keep groups whole, and unlike blocks in time each has rows to learn from.
    _, folds = np.unique(slices[scored] % PARTS, return_inverse=True)
    all_folds = np.zeros(len(slices), np.int64)
    all_folds[scored] = folds
    observed = Observed(errors, np.where(scored, rows.observed.weights, 0))
    rows = Rows(
        metric,
        observed,
        Given(
            all_folds,
            replace(
                rows.splitter.keys,
                strata=(errors > 0).astype(int) if (errors[scored] == 0).any() else None,
            ),
        ),
        np.zeros_like(scored),
    )
    origin, unit = single_precision_scale(expected[scored])
    features = with_prediction(training.features.rows, expected, origin, unit)
    data = session.folder.put(
        dataset_of(features, [*training.features.levels, 0], rows, training.job.seed)
    )
    validation = CrossValidation(data, rows, training.job.seed)
    stage = Stage("ranges", len(validation.fits))
    (fitted,) = session.run(stage, "train", [validation.fit("spread", SPREAD_MODEL)])
    return fitted, Spread(fitted.member, origin, unit)
