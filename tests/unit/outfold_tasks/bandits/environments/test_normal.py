import numpy as np
import pytest

from bandit_games import simulate, steady
from outfold_tasks.bandits.environments.normal import Normal


def test_the_arms_pay_as_one_endless_phase_does():
    means = np.array([0, 0.1, 0.3])
    games = Normal(means, np.full(3, 0.5)), steady(means, sd=0.5)
    plain, phase = (simulate(game, "ucb", 500, 50) for game in games)
    assert plain.raw.rewards.tolist() == phase.raw.rewards.tolist()
    assert plain.curves == pytest.approx(phase.curves)


def test_the_best_arm_is_found_where_it_is_the_most_pulled():
    game = Normal(np.array([0, 0.05]), np.full(2, 0.5))
    batch = simulate(game, "ucb", 301, 200)
    assert 100 < batch.best_found == batch.raw.pulls.argmax(1).sum() < 200
