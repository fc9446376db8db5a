import numpy as np
import pytest

from outfold_tasks.errors import InputError
from outfold_tasks.learners.lightgbm import parameters
from user_models import UserModel

TARGETS = {"logit": "2 classes", "softmax": "3 classes", "one-vs-all": "3 classes"}


@pytest.mark.parametrize("name", [*parameters.OBJECTIVES, *parameters.OBJECTIVE_ALIASES])
def test_each_objective_is_saved_as_it_was_scored(name):
    objective = parameters.OBJECTIVES[parameters.OBJECTIVE_ALIASES.get(name, name)]
    target = TARGETS.get(objective.link, "amounts")
    predictions = UserModel(
        "lightgbm", {"loss": name}, target, objective.metric or "mae"
    ).predictions()
    if objective.is_multiclass:
        assert predictions.sum(1) == pytest.approx(1)


@pytest.mark.parametrize("objective", [{}, {"objective": "l2"}])
def test_rounds_that_find_no_split_do_not_shift_the_saved_rounds(objective):
    params = {"feature_fraction": 0.34, "min_gain_to_split": 5, "learning_rate": 0.2}
    trained = UserModel("lightgbm", params | objective).train()
    iterations = trained.model.saved.values["iterations"]
    assert any(count < int(rounds) for rounds, count in iterations.items())


@pytest.mark.parametrize(
    "params",
    [{"scale_pos_weight": 5}, {"unbalanced_sets": True}, {"neg_subsample": 0.2, "bagging_freq": 1}],
)
def test_weights_for_the_rarer_class_are_honoured(params):
    plain, weighted = (
        UserModel("lightgbm", given, "2 classes").predictions() for given in ({}, params)
    )
    assert weighted.mean() > plain.mean() + 0.03


def test_an_alias_of_the_seed_is_honoured():
    first, same, other = (
        UserModel("lightgbm", {"extra_trees": True} | seed).predictions()
        for seed in ({"seed": 1}, {"random_state": 1}, {"random_state": 2})
    )
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


def test_an_objective_takes_its_quantile_from_the_metric():
    user = UserModel("lightgbm", {"application": "quantile"}, metric="quantile:0.2")
    assert (user.data.observed.target[::3] <= user.predictions()).mean() == pytest.approx(
        0.2, abs=0.1
    )


def test_every_listed_parameter_is_one_of_lightgbms_main_names():
    listed = parameters.HONOURED.union(*parameters.REFUSED.values())
    assert listed <= set(parameters.aliases().values())


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"num_leafs": 8}, {}, "no parameter 'num_leafs'. Did you mean"),
        ({"num_round": 8}, {}, "Give `rounds`"),
        ({"nthreads": 2}, {}, "one core"),
        ({"boost": "DART"}, {}, "reweighs"),
        ({"mc": "1,0,0"}, {}, "not the table's columns"),
        ({"raw_score": True}, {}, "cannot honour"),
        ({"alpha": 0.3}, {}, "only for the objectives quantile, huber"),
        ({"is_unbalance": True}, {"target": "3 classes"}, "only for the objectives binary"),
        ({"is_unbalance": True}, {"target": "2 classes", "loss": "logloss"}, "only for"),
        ({"objective": "lambdarank"}, {}, "not one of LightGBM's objectives"),
        ({"objective": "l1"}, {"target": "2 classes"}, "no probabilities for 2 classes"),
        ({"objective": "l1", "app": "l2"}, {}, "the same parameter"),
        ({"app": "l1"}, {"loss": "fair"}, "Keep one"),
    ],
)
def test_what_cannot_be_honoured_is_refused(params, options, message):
    with pytest.raises(InputError, match=message):
        UserModel("lightgbm", params, **options)
