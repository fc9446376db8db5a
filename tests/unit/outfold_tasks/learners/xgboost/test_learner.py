import numpy as np
import pytest
import xgboost

from outfold_tasks.errors import InputError
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners.xgboost.parameters import OBJECTIVES
from user_models import FEATURES, UserModel

TARGETS = {"logit": "2 classes", "softmax": "3 classes"}
ARGUMENTS = {
    "reg:quantileerror": {"quantile_alpha": 0.5},
    "reg:expectileerror": {"expectile_alpha": 0.5},
}


def installed_objectives():
    """XGBoost lists them when it is given one that it does not know."""
    with pytest.raises(xgboost.core.XGBoostError) as error:
        xgboost.train({"objective": "?"}, xgboost.DMatrix(FEATURES, FEATURES[:, 1]), 1)
    return [name for name in OBJECTIVES if f"candidate: {name}\n" in f"{error.value}\n"]


@pytest.mark.filterwarnings("ignore:.*deprecated in favor of")
@pytest.mark.parametrize("constraints", ["(0,0,0)", "(1,-1,0)"])
@pytest.mark.parametrize("name", installed_objectives())
def test_each_objective_is_saved_as_it_was_scored(name, constraints):
    params = {"objective": name, "monotone_constraints": constraints} | ARGUMENTS.get(name, {})
    target = TARGETS.get(OBJECTIVES[name].link, "amounts")
    if name == "binary:hinge":
        target = "zeros and ones"
    UserModel("xgboost", params | {"max_depth": 3}, target).train()


@pytest.mark.parametrize(
    ("params", "metric"),
    [
        ({"objective": "reg:absoluteerror"}, "mae"),
        ({"objective": "reg:absoluteerror"}, "rmse"),
        ({"objective": "reg:quantileerror", "quantile_alpha": 0.8}, "quantile:0.8"),
        ({"objective": "reg:pseudohubererror", "tree_method": "approx"}, "mae"),
        ({}, "quantile:0.2"),
        ({}, "gamma"),
    ],
)
def test_a_monotone_constraint_holds_under_each_objective(params, metric):
    user = UserModel("xgboost", params | {"max_depth": 3}, metric=metric, rounds=30)
    user.model = user.learner.monotone(user.model, [1, -1, 0])
    trained = user.train()
    for column, sign in ((0, 1), (1, -1)):
        rows = np.repeat(FEATURES[:60], 50, axis=0).astype(np.float32)
        rows[:, column] = np.tile(np.linspace(-3, 3, 50), 60)
        curves = trained.model.loaded(30).predict(FeatureRows(rows)).reshape(60, 50)
        assert (sign * np.diff(curves) >= 0).all()
    if metric.startswith("quantile"):
        below = user.data.observed.target[::3] <= trained.held_out(30)
        assert below.mean() == pytest.approx(user.metric.spec.parameter, abs=0.1)


def test_an_alias_of_the_seed_is_honoured():
    first, same, other = (
        UserModel("xgboost", {"subsample": 0.5} | seed).predictions()
        for seed in ({"seed": 1}, {"random_state": 1}, {"random_state": 2})
    )
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"objective": "rank:pairwise"}, {}, "not one of XGBoost's objectives that predict"),
        ({"objective": "multi:softmax"}, {"target": "3 classes"}, "Did you mean 'multi:softprob'"),
        ({"objective": "count:poisson"}, {"target": "2 classes"}, "Use binary:logistic"),
        ({"num_class": 5}, {"target": "3 classes"}, "5 values a row"),
        ({"eta": 0.1, "learning_rate": 0.2}, {}, "^'eta' and 'learning_rate' are the same"),
        ({"base_score": 3}, {"loss": "fair"}, "Remove 'base_score'"),
        ({"scale_pos_weight": 3}, {"target": "2 classes", "loss": "logloss"}, "binary:logistic"),
        ({"updater": "grow_colmaker,refresh"}, {}, "Remove 'updater'"),
        ({"early_stopping_rounds": 5}, {}, "Give `rounds`"),
        ({"max_dept": 3}, {}, "Did you mean 'max_depth'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(params, options, message):
    with pytest.raises(InputError, match=message):
        UserModel("xgboost", params, **options)
