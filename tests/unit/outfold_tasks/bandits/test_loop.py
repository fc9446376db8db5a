import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bandit_games import scripted, simulate, steady
from outfold_tasks.bandits import simulation, statistics
from outfold_tasks.bandits.policies import POLICIES
from plain_policies import WINDOW, plain_choices

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")  # hashes wrap


def check_choices(policy, table, lanes, batch, delay):
    """Of the last lane."""
    (horizon, count), feedback = table.shape, {"batch": batch, "delay": delay}
    game, options = scripted(table), {"window": WINDOW}
    fast = simulate(game, policy, horizon, lanes, options, random_ties=False, **feedback)
    choices = plain_choices(
        policy, table, batch, delay, simulation.replication_keys(0, lanes - 1, 1)[0]
    )
    earned = table[np.arange(horizon), choices]
    regret = np.cumsum(table.max(1) - earned)[statistics.checkpoints_for(horizon) - 1]
    assert fast.curves[:, -1] == pytest.approx(regret, abs=1e-4)
    assert fast.raw.pulls[-1].tolist() == np.bincount(choices, minlength=count).tolist()
    assert fast.raw.rewards[-1] == pytest.approx(earned.sum())
    assert fast.pulls.tolist() == fast.raw.pulls.sum(0).tolist()
    assert fast.reward == pytest.approx(fast.raw.rewards.sum())


@pytest.mark.parametrize("policy", [n for n, policy in POLICIES.items() if not policy.contextual])
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    count=st.integers(2, 5),
    batch=st.sampled_from([1, 1, 3, 25]),
    delay=st.sampled_from([0, 0, 7]),
    lanes=st.sampled_from([1, 40]),
)
def test_the_kernel_makes_the_plain_versions_choices(policy, seed, count, batch, delay, lanes):
    rng = np.random.default_rng(seed)
    rates = np.repeat(rng.beta(0.4, 0.4, (2, count)), 100, axis=0)
    table = (rng.random((200, count)) < rates).astype(float)
    check_choices(policy, table, lanes, batch, delay)


@pytest.mark.parametrize(
    ("policy", "batch"),
    [
        *((policy, 3) for policy in ("ucb", "ucb-tuned", "moss", "epsilon-greedy", "exp3")),
        ("imed", 1),
        ("bayes-ucb", 1),
    ],
)
def test_the_kernel_makes_the_plain_choices_on_amounts_too(policy, batch):
    table = np.random.default_rng(0).random((200, 4)) ** [0.5, 1, 2, 0.6] - 0.2
    check_choices(policy, table, 1, batch, 0)


@pytest.mark.parametrize("policy", ["exp3", "imed", "bayes-ucb"])
@pytest.mark.parametrize(
    "rates", [(0.3, 0.28, 0.1, 0.25, 0.05, 0.2, 0.3), (0.995, 0.99, 0.9), (0, 0.01)]
)
def test_what_a_policy_carries_from_round_to_round_does_not_drift(policy, rates):
    table = np.random.default_rng(0).random((2000, len(rates))) < rates
    check_choices(policy, table.astype(float), 9, 1, 0)


def test_a_batch_is_spread_over_arms_that_are_level():
    assert simulate(steady((0, 0, 0, 0)), "ucb", 200, 1, batch=100).pulls.tolist() == [50] * 4
