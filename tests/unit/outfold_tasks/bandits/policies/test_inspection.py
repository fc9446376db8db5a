import pytest

from bandit_games import load_plugin
from outfold_tasks.bandits.policies import custom
from outfold_tasks.bandits.policies.inspection import uses_a_generator


@pytest.mark.parametrize(
    ("header", "call", "expected"),
    [
        ("import numpy as np", "np.random.rand()", True),
        ("import numpy.random as r", "r.rand()", True),
        ("from numpy.random import rand", "rand()", True),
        ("from random import gauss as g", "g(0, 1)", True),
        ("import random as r\ndef helper(): return r.gauss(0, 1)", "helper()", True),
        ("import numpy as np  # random", "np.sqrt(2)", False),
    ],
)
def test_a_generator_is_seen_under_any_name(header, call, expected):
    digest = load_plugin(f"{header}\ndef mine(arm, t): return {call}")
    assert uses_a_generator([custom.policies_in(digest)["mine"]]) == expected
