import numpy as np
import pytest

from bandit_games import BESSON, besson, simulate


def test_with_idle_arms_fading_the_regret_is_that_of_the_papers_rule():
    rng, runs = np.random.default_rng(0), np.arange(300)
    wins, losses, regret = np.zeros((300, 3)), np.zeros((300, 3)), 0
    for means in BESSON.repeat(1000, axis=0):
        arm = rng.beta(1 + wins, 1 + losses).argmax(1)
        won, wins, losses = rng.random(300) < means[arm], 0.99 * wins, 0.99 * losses
        wins[runs, arm] += won
        losses[runs, arm] += ~won
        regret += (means.max() - means[arm]).mean()
    game, options = besson(), {"gamma": 0.99, "idle": 1}
    batch = simulate(game, "discounted-thompson", 5000, 1000, options)
    assert batch.regrets.mean() == pytest.approx(regret, rel=0.015)
