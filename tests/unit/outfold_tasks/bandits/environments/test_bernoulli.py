import numpy as np
import pytest

from bandit_games import simulate, steady
from outfold_tasks.bandits.environments.bernoulli import Bernoulli


def test_the_lai_robbins_constant():
    assert Bernoulli(np.array([0.9, 0.8])).lai_robbins() == pytest.approx(2.252, abs=1e-3)


def test_the_arms_pay_as_one_endless_phase_does():
    means = np.array([0.3, 0.35, 0.2])
    plain, phase = (simulate(game, "ucb", 500, 50) for game in (Bernoulli(means), steady(means)))
    assert plain.raw.rewards.tolist() == phase.raw.rewards.tolist()
    assert plain.curves == pytest.approx(phase.curves)
