import numpy as np
import pytest

from bandit_games import besson, simulate, steady
from outfold_tasks.bandits.environments.changing import Phases


@pytest.mark.parametrize(
    ("means", "policy", "option", "published"),
    [
        ((0.9, 0.8), "ucb", {"c": 0.5}, 36.2),  # Garivier and Cappé 2011, section 5
        ((0.9, 0.8), "klucb", None, 17.6),
        ((0.8, 0.9), "thompson", None, 11.2),  # Baudry, Kaufmann and Maillard 2020
    ],
)
def test_published_regrets_are_reproduced(means, policy, option, published):
    regrets = simulate(steady(means), policy, 20_000, 4000, option).regrets
    assert regrets.mean() == pytest.approx(published, rel=0.04)


@pytest.mark.parametrize(
    ("policy", "published"),
    [
        ("glr-klucb", 74),
        ("sw-klucb", 177),
        ("discounted-thompson", 209),
        ("klucb", 270),
        ("thompson", 493),
    ],
)
def test_published_regrets_on_arms_that_change(policy, published):
    """Besson's thesis (2019), chapter 6, problem 1."""
    game = besson()
    assert simulate(game, policy, 5000, 2000).regrets.mean() == pytest.approx(published, rel=0.06)


@pytest.mark.parametrize("policy", ["glr-klucb", "sw-klucb", "discounted-thompson"])
def test_normal_arms_that_swap_are_followed(policy):
    swap = np.array([(0.0, 0.6), (0.6, 0)])
    game = Phases(swap.mean(0), swap, np.full(2, 2000), np.full(2, 0.5))
    batch = simulate(game, policy, 4000, 100)
    assert batch.regrets.mean() < 0.15 * simulate(game, "random", 4000, 100).regrets.mean()
    assert batch.best_found > 85


@pytest.mark.parametrize("policy", ["ucb", "thompson", "klucb"])
def test_normal_rewards_are_learned(policy):
    batch = simulate(steady((0, 0.25), sd=0.5), policy, 3000, 200)
    assert batch.raw.pulls.argmax(1).tolist() == [1] * 200
    assert batch.reward / 200 == pytest.approx(750 - batch.regrets.mean(), abs=8)
