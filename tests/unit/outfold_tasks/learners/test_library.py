import pytest

from outfold_tasks.learners import LEARNERS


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
