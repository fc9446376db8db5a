import numpy as np
import pytest

from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training import steps
from outfold_tasks.training.records import Train
from small_folds import dataset


@pytest.mark.parametrize(
    ("learner", "params", "metric"),
    [
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": "0.8"}, "quantile:0.8"),
        ("xgboost", {"objective": "reg:squarederror"}, None),
        ("lightgbm", {"objective": "poisson"}, "poisson"),
        ("lightgbm", {"application": "Quantile"}, "quantile:0.9"),
        ("lightgbm", {"objective": "quantile", "alpha": 0.2}, "quantile:0.2"),
        ("lightgbm", {"objective": "tweedie", "tweedie_variance_power": 1.2}, "tweedie:1.2"),
        ("lightgbm", {"objective": "ovr"}, "logloss"),
        ("lightgbm", {"objective": "l1"}, None),
        ("lightgbm", {}, None),
        ("catboost", {"loss_function": "Poisson"}, "poisson"),
        ("catboost", {"objective": "Quantile:delta=0;alpha=0.8"}, "quantile:0.8"),
        ("catboost", {"loss_function": "Tweedie:variance_power=1.2"}, "tweedie:1.2"),
        ("catboost", {"loss_function": "MultiClass"}, "logloss"),
        ("catboost", {"loss_function": "RMSE"}, None),
    ],
)
def test_an_objective_implies_its_metric(learner, params, metric):
    assert LEARNERS[learner].implied_metric(params) == metric


@pytest.mark.parametrize(
    ("learner", "params"),
    [("xgboost", {}), ("lightgbm", {"objective": "poisson"}), ("catboost", {})],
)
@pytest.mark.parametrize(("fold", "limit"), [(0, 1e-3), (1, 2)])
def test_a_fold_with_one_event_or_none_predicts_few(learner, params, fold, limit):
    metric = metric_for(MetricSpec("poisson", floor=1e-6))
    model = LEARNERS[learner].completed(ModelSpec(learner, rounds=20, params=params), metric)
    features = np.random.default_rng(0).normal(size=(2400, 3))
    features[:2] = 3  # a leaf of its own for the event, and a neighbour that fold 1 holds out
    data = dataset(features, (np.arange(2400) == 0) * 1.0, [0] * 3)  # fold 0 holds out the event
    predicted = steps.train(Train(model, metric.spec, fold, 0), data).held_out(20)
    assert 0 < predicted.max() < limit
