import pytest

from bandit_games import load_plugin, simulate, steady
from outfold_tasks.bandits.policies import custom
from outfold_tasks.errors import InputError, JobFailed

PLUGIN = """
import math
import random
import numpy as np
from numpy.random import beta


def faulty(arm, t, fault=0):
    if t == 37 and fault == 1:
        return math.sqrt(-arm.pulls)
    if t == 37 and fault == 2:
        raise ValueError("too bold")
    if t == 37 and fault == 3:
        return np.zeros(2)[t]
    if fault == 4:
        return -math.inf
    if fault == 5:
        return math.inf
    return arm.mean + math.sqrt(math.log(t)) * (1 / math.sqrt(arm.pulls))


def _posterior(arm):
    return beta(1 + arm.mean * arm.seen, 1 + (1 - arm.mean) * arm.seen)


def sampler(arm, t, source=0):
    return random.random() if source else _posterior(arm)


def silent(arm, t):
    arm.mean


class Misspelt:
    def index(self, arm, t):
        return arm.maen
"""


def play(policy, count=20, horizon=300, options=None, **settings):
    game, code = steady((0.3, 0.5, 0.4)), load_plugin(PLUGIN)
    return simulate(game, policy, horizon, count, options, user_code=code, **settings)


def test_an_index_function_makes_the_choices_of_the_built_in_policy():
    built_in = simulate(steady((0.3, 0.5, 0.4)), "ucb", 300, 20, {"c": 1})
    assert play("faulty").raw.pulls.tolist() == built_in.raw.pulls.tolist()


@pytest.mark.parametrize(
    ("fault", "cause"), [(1, "index NaN"), (2, "too bold"), (3, "out of bounds")]
)
def test_a_fault_names_the_policy_and_the_round(fault, cause):
    with pytest.raises(JobFailed, match=f"policy faulty stopped in round 37: .*{cause}"):
        play("faulty", options={"fault": fault})


@pytest.mark.parametrize("fault", [4, 5])
def test_infinite_indices_tie_once_every_arm_has_paid(fault):
    pulls = play("faulty", 1, options={"fault": fault}, random_ties=False).pulls
    assert pulls.tolist() == [298, 1, 1]


@pytest.mark.parametrize("source", [0, 1])
def test_draws_from_a_generator_depend_on_the_seed_and_the_replication_alone(source):
    def regrets(count, **settings):
        return play("sampler", count, options={"source": source}, **settings).regrets.tolist()

    whole = regrets(30)
    assert regrets(23, first=7) + regrets(7) == whole[7:] + whole[:7]
    assert len(set(whole)) > 20
    assert regrets(30, seed=1) != whole


def test_thompson_sampling_by_numpys_draws_has_the_built_in_regret():
    built_in = simulate(steady((0.3, 0.5, 0.4)), "thompson", 300, 1000).regrets
    assert play("sampler", 1000).regrets.mean() == pytest.approx(built_in.mean(), rel=0.08)


@pytest.mark.parametrize(("policy", "cause"), [("silent", "returns none"), ("Misspelt", "maen")])
def test_code_that_cannot_run_is_refused_beforehand(policy, cause):
    with pytest.raises(InputError, match=f"{policy}.* cannot be compiled: .*{cause}"):
        custom.check_compiles(load_plugin(PLUGIN), policy)
