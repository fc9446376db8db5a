import pytest

from outfold_tasks.errors import InputError
from outfold_tasks.learners import LEARNERS
from outfold_tasks.model_spec import ModelSpec


@pytest.mark.parametrize(
    ("learner", "params", "message"),
    [
        ("extra", {"dept": 3}, "no parameter 'dept'. Did you mean 'depth'"),
        ("extra", {"depth": 13}, "depth = 13. Give a number from 1 to 12"),
        ("extra", {"symmetric": "yes"}, "Give false or true"),
        ("forest", {"features": "all"}, "Give a number from 0 to 1"),
        ("network", {"activation": "tanh"}, "Give silu or relu"),
    ],
)
def test_a_parameter_outside_its_range_is_refused_with_the_remedy(learner, params, message):
    with pytest.raises(InputError, match=message):
        LEARNERS[learner].check(ModelSpec(learner, params=params), None)
