import pytest

from bandit_games import simulate, steady


@pytest.mark.parametrize("game", [steady((0.3, 0.35, 0.2, 0.35)), steady((0, 0.1, 0.3), sd=0.5)])
def test_one_replication_that_skips_rounds_makes_the_same_choices(game):
    together = simulate(game, "ucb", 300_000, 8).curves[:, :2]
    assert simulate(game, "ucb", 300_000, 2).curves.tolist() == together.tolist()
