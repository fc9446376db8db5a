import math

import numpy as np
import pytest

from bandit_games import load_plugin, simulate
from outfold_tasks.bandits.environments.changing import RandomArms
from outfold_tasks.errors import JobFailed

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")  # hashes wrap


PLUGIN = """
import math
import numpy as np


class Probe:
    "It fails if it is told anything that its own books contradict."

    fault = 0
    rounds: int
    starts: int
    level: float

    class Arm:
        rewards: float
        squares: float
        count: int
        mark = 7.0

    def start(self, arms):
        self.starts += 1

    def choose(self, arms, t):
        self.rounds += 1
        assert self.rounds == t and len(arms) == self.arms and self.starts >= 1
        draws = np.zeros(len(arms))
        for arm in arms:
            assert (arm.total, arm.seen, arm.mark) == (arm.rewards, arm.count, 7.0 + arm.count)
            mean = arm.rewards / max(arm.count, 1)
            assert arm.mean == mean and arm.pulls >= arm.seen and arm.horizon == self.horizon
            assert abs(arm.variance - (arm.squares / max(arm.count, 1) - mean**2)) < 1e-12
            draws[arm.number] = arm.uniform + arm.normal / 10
        if t == 37:
            self.level = math.nan if self.fault == 1 else 0.0
            arms[0].squares += math.nan if self.fault == 2 else 0.0
            if self.fault > 2:
                return (math.nan, -1.0, 0.5, float(len(arms)))[int(self.fault) - 3]
        return np.argmax(draws)

    def update(self, arm, reward, t):
        arm.rewards += reward
        arm.squares += reward**2
        arm.count += 1
        arm.mark += 1
        assert arm.count == arm.seen


class Uneven:
    odd = 1.0

    def weight(self, arm, t):
        return (1.0, 0.0, 3.0)[arm.number] * (self.odd if t == 37 else 1.0)

    def update(self, arm, reward, t):
        assert arm.chance == (0.25, 0.0, 0.75)[arm.number]


class Late:
    def index(self, arm, t):
        return np.random.random() + math.log(36.5 - t)
"""
# Turnover and delay together make some feedback arrive for an arm that has gone.
REPLACED = RandomArms(np.full(3, 0.5), 1, 1, 0.05)


def play(policy, options=None, count=100, horizon=200, **settings):
    code = load_plugin(PLUGIN)
    return simulate(REPLACED, policy, horizon, count, options, user_code=code, **settings)


@pytest.mark.parametrize("feedback", [{}, {"batch": 5}, {"delay": 9}])
def test_state_follows_feedback_and_starts_afresh_for_a_new_arm(feedback):
    assert play("Probe", **feedback).pulls == pytest.approx([20_000 / 3] * 3, rel=0.04)


@pytest.mark.parametrize("fault", range(1, 7))
def test_nan_in_the_state_or_a_choice_that_is_no_arm_names_the_round(fault):
    cause = "state holds NaN" if fault < 3 else "not a place in `arms`"
    with pytest.raises(JobFailed, match=f"policy Probe stopped in round 37: .*{cause}"):
        play("Probe", {"fault": fault})


def test_arms_are_drawn_by_weight_and_update_is_told_the_chance():
    pulls = play("Uneven", random_ties=False, delay=3).pulls
    assert pulls == pytest.approx([5000, 0, 15_000], rel=0.04)


@pytest.mark.parametrize("odd", [math.nan, math.inf, -1, 0])
def test_weights_that_are_no_chances_name_the_round(odd):
    with pytest.raises(JobFailed, match="policy Uneven stopped in round 37: a weight was"):
        play("Uneven", {"odd": odd})


def test_an_index_is_seeded_by_replication_and_must_not_be_nan():
    whole = play("Late", count=10, horizon=36).regrets
    assert play("Late", count=4, horizon=36, first=6).regrets.tolist() == whole[6:].tolist()
    with pytest.raises(JobFailed, match=r"policy Late stopped in round 37: .* index NaN"):
        play("Late")
