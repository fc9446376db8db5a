import pytest

from outfold_tasks.errors import InputError
from outfold_tasks.learners.catboost.learner import CATBOOST
from user_models import UserModel

TARGETS = {"logit": "2 classes", "softmax": "3 classes", "one-vs-all": "3 classes"}
ARGUMENTS = {
    "Huber": ":delta=1",
    "Lq": ":q=1.5",
    "Expectile": ":alpha=0.5",
    "Focal": ":focal_alpha=0.5;focal_gamma=1",
}
SMALL = {"depth": 2, "learning_rate": 0.2}


@pytest.mark.parametrize("name", CATBOOST.objectives)
def test_each_objective_is_decoded_by_its_own_link_and_saved_as_it_was_scored(name):
    objective, params = CATBOOST.objectives[name], {"objective": name + ARGUMENTS.get(name, "")}
    target, metric = TARGETS.get(objective.link, "amounts"), objective.metric or "mae"
    predictions = UserModel("catboost", SMALL | params, target, metric, rounds=30).predictions()
    if objective.is_multiclass:
        assert predictions.sum(1) == pytest.approx(1)
    elif objective.link == "logit":
        assert 0 < predictions.min() < predictions.max() < 1


@pytest.mark.parametrize("metric", ["poisson", "tweedie", "gamma"])
def test_counts_in_the_thousands_add_up(metric):
    user = UserModel("catboost", SMALL, "large counts", metric, rounds=30)
    assert user.predictions().sum() == pytest.approx(user.data.observed.target[::3].sum(), rel=0.1)


def test_a_model_that_starts_from_the_average_goes_on_past_its_first_batch():
    params = {"depth": 2, "eta": 0.02, "boost_from_average": True, "verbose": 0}
    assert UserModel("catboost", params, max_rounds=120).train().checkpoints[-1] == 120


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"dept": 4}, {}, "CatBoost refuses.*dept"),
        ({"od_wait": 5}, {}, "Give `rounds`"),
        ({"posterior_sampling": True}, {}, "reweighs"),
        ({"ignored_features": [0]}, {}, "not the table's columns"),
        ({"objective": "Cox"}, {}, "not one of CatBoost's objectives"),
        ({"objective": "Logloss"}, {"target": "3 classes"}, "Use MultiClass"),
        ({"objective": "MAE", "loss_function": "RMSE"}, {}, "the same parameter"),
    ],
)
def test_what_cannot_be_honoured_is_refused(params, options, message):
    with pytest.raises(InputError, match=message):
        UserModel("catboost", params, **options)
