import numpy as np
import pytest

from bandit_games import simulate, steady
from outfold_tasks.bandits import simulation
from outfold_tasks.bandits.policies import POLICIES


@pytest.mark.parametrize("policy", [n for n, policy in POLICIES.items() if not policy.contextual])
def test_a_replication_does_not_depend_on_its_batch(policy):
    game = steady((0.3, 0.35, 0.2))
    whole = simulate(game, policy, 1200, 150).regrets
    parts = [
        simulate(game, policy, 1200, n, first=at).regrets for at, n in ((0, 1), (1, 6), (7, 143))
    ]
    assert np.concatenate(parts).tolist() == whole.tolist()


def test_no_two_replications_share_a_stream():
    assert len(set(simulation.replication_keys(0, 0, 1_000_000).tolist())) == 1_000_000


def test_ties_are_random_unless_asked_otherwise():
    game = steady((0.5, 0.5, 0.5))
    assert simulate(game, "ucb", 1, 3000).pulls == pytest.approx([1000] * 3, rel=0.1)
    assert simulate(game, "ucb", 1, 3000, random_ties=False).pulls.tolist() == [3000, 0, 0]


def test_policies_face_the_same_luck():
    game = steady((0.4, 0.4))
    assert len({simulate(game, policy, 500, 10).reward for policy in POLICIES}) == 1


def test_each_replications_pulls_are_of_the_real_arms_whatever_its_order_of_them():
    means = np.array([0.2, 0.7, 0.45])
    batch = simulate(steady(means), "ucb", 300, 500)
    assert batch.raw.pulls @ (0.7 - means) == pytest.approx(batch.regrets)
    assert simulate(steady(means), "ucb", 300, 500, raw=False).raw is None
