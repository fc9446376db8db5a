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
