import pytest

from bandit_games import simulate, steady


def test_the_weights_survive_a_growth_beyond_any_float():
    """With gamma = 1/2 the better arm's weight grows by e^4500, and it is pulled 3/4 of the time."""
    batch = simulate(steady((0.9, 0.1)), "exp3", 20_000, 8, {"gamma": 0.5})
    assert batch.pulls / batch.pulls.sum() == pytest.approx([0.75, 0.25], abs=0.005)


def test_a_gamma_of_1_only_explores():
    batch = simulate(steady((0.9, 0.1)), "exp3", 5000, 8, {"gamma": 1})
    assert batch.pulls / batch.pulls.sum() == pytest.approx([0.5, 0.5], abs=0.01)


def test_amounts_of_any_size_leave_the_worse_arm_only_its_share_of_exploration():
    batch = simulate(steady((0, 5000), sd=0.5), "exp3", 5000, 8, {"gamma": 0.2})
    assert batch.pulls[0] / batch.pulls.sum() == pytest.approx(0.1, abs=0.01)
