import pytest

from outfold_tasks.bandits.policies.declaration import declaration_of
from outfold_tasks.errors import InputError

INDEX = "def index(self, arm, t): return arm.mean"


def declared(*lines):
    scope = {}
    exec("class Mine:\n " + "\n ".join(lines), scope)
    return declaration_of(scope["Mine"])


def test_numbers_with_a_value_are_options_and_the_others_are_state():
    mine = declared("c = 2", "n: int = 3", "total: float", INDEX)
    assert mine.options == {"c": 2, "n": 3}
    assert [mine.fields[name].kind for name in ("c", "n", "total")] == [float, int, float]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([INDEX, "def updte(self, arm, reward, t): pass"], "updte would never be called"),
        ([INDEX, "def __init__(self): pass"], "__init__ would never be called"),
        (["def index(self, arm): pass"], r"as index\(self, arm, t\)"),
        ([INDEX, "def choose(self, arms, t): pass"], "exactly one of"),
        ([INDEX, "weights = [1, 1]"], "weights is not a number"),
        ([INDEX, "class Arm: mean: float"], "Arm.mean is one that Outfold fills in"),
        (["def index(self, arm, t): return arm.chance"], "only goes with a `weight`"),
    ],
)
def test_a_class_that_would_not_do_what_it_says_is_refused(lines, message):
    with pytest.raises(InputError, match=message):
        declared(*lines)
