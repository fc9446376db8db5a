"""Each metric with scikit-learn's version of it, and a small problem for it."""

import numpy as np
from sklearn import metrics as reference

from outfold.ensembles.inputs.targets import parse_metric
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.links import logistic, softmax
from outfold_tasks.metrics.spec import MetricSpec

SCORES = {
    "mae": reference.mean_absolute_error,
    "rmse": reference.root_mean_squared_error,
    "rmsle": reference.root_mean_squared_log_error,
    "quantile:0.9": lambda *pair, **weights: reference.mean_pinball_loss(
        *pair, alpha=0.9, **weights
    ),
    "poisson": reference.mean_poisson_deviance,
    "gamma": reference.mean_gamma_deviance,
    "tweedie:1.7": lambda *pair, **weights: reference.mean_tweedie_deviance(
        *pair, power=1.7, **weights
    ),
    "logloss/2": reference.log_loss,
    "logloss/3": reference.log_loss,
    "auc/2": reference.roc_auc_score,
    "auc/3": lambda *pair, **weights: reference.roc_auc_score(*pair, multi_class="ovr", **weights),
}
CONVEX = [name for name in SCORES if "auc" not in name]


def case(name, rows=400, models=3, seed=0, exposed=False):
    """A metric, what was observed, and some models' predictions."""
    text, _, classes = name.partition("/")
    metric = metric_for(MetricSpec(text, classes=int(classes)) if classes else parse_metric(text))
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(rows, *metric.shape))
    margins = [truth + rng.normal(0.1 * n, 0.3 + 0.2 * n, truth.shape) for n in range(models)]
    exposure = rng.uniform(0.1, 2, rows) if exposed else None
    if classes:
        chances = softmax if metric.shape else logistic
        edges = metric.by_class(chances(truth)).cumsum(1)
        target, predictions = (rng.random((rows, 1)) > edges).sum(1), list(map(chances, margins))
    else:
        mean = np.exp(truth) * (exposure if exposed else 1)
        target = mean * rng.gamma(3, 1 / 3, rows) if text == "gamma" else rng.poisson(3 * mean) / 3
        predictions = list(np.exp(margins))
    return metric, Observed(target.astype(float), rng.exponential(size=rows), exposure), predictions
