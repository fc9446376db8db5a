"""Which logs are refused for their propensities or their contexts."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from logs import even_log, refusal, simulated_log, thompson_log, visitors_log


def rounded(seed):
    log, truth = even_log([0.3] * 8, 60_000, seed)
    return log.assign(p=0.12), truth


def withheld(seed):
    """Half of the visitors always get the first arm."""
    log, truth = even_log([0.3] * 3, 3000, seed)
    log.loc[log.x0 < 0, ["arm", "p"]] = 0, 1.0
    return log, truth


def more_visits(seed):
    """One arm brings its visitors back."""
    log, truth = visitors_log(2, 2000, seed)
    return pd.concat([log, log[log.arm == 1]]), truth


@pytest.mark.parametrize(
    ("make_log", "runs", "options"),
    [
        (partial(simulated_log, 2000, 4, greed=5), 15, {}),
        (partial(thompson_log, [0.05, 0.1, 0.2], 2000), 15, {}),
        (partial(even_log, [0.3] * 500, 300), 3, {}),
        (partial(visitors_log, 2, 60, visits=100), 10, {"group": "who"}),
        (partial(visitors_log, 3, 300, keep=0.5), 40, {"group": "who"}),
        (partial(visitors_log, 2, 300), 10, {}),
        (more_visits, 1, {"group": "who"}),
        (rounded, 1, {}),
        (withheld, 3, {}),
    ],
)
def test_honest_logs_pass(make_log, runs, options):
    for seed in range(runs):
        assert refusal(make_log(seed)[0], context="x*", **options) is None


def test_one_tiny_propensity_disproves_nothing():
    log, _ = even_log([0.3] * 4, 5000, 0)
    log.loc[4000, "p"] = 1e-6
    assert refusal(log, context="x0") is None


@pytest.mark.parametrize(
    ("chances", "cause"),
    [
        (lambda log: log.p.where(log.arm == 0, 1 - log.p), "the arm '1' is shown"),
        (lambda log: 1 - log.p, "times as often"),
        (lambda log: 0.8 * log.p, "times as often"),
        (lambda log: np.maximum(log.p, 1 - log.p), "too large"),
        (lambda log: 0.9, "too large"),
    ],
)
def test_propensities_that_are_not_the_shown_arms_chances_are_refused(chances, cause):
    log, _ = simulated_log(3000, 2, greed=3)
    reason = refusal(log.assign(p=chances(log)))
    assert reason.startswith("The log disproves --propensity p:")
    assert cause in reason


def test_the_chances_of_other_rows_are_refused_by_the_context():
    log, _ = simulated_log(3000, 2, greed=3)
    assert "--propensity p is wrong" in refusal(log.assign(p=log.p.to_numpy()[::-1]), context="x*")


def test_a_log_that_has_lost_an_arm_is_refused():
    log, _ = even_log([0.3] * 3, 3000, 0)
    assert "shown 1.5" in refusal(log[log.arm > 0])


def test_a_constant_that_no_arm_reaches_is_refused_unless_a_file_can_keep_to_the_arms_on_offer():
    log = even_log([0.3] * 3, 3000, 0)[0].assign(p=0.5)
    assert "no arm has over 3" in refusal(log)
    assert refusal(log, policy="chances.csv") is None


@pytest.mark.parametrize("keep", [0, 0.6, 1])
def test_a_grouped_log_is_tested_too(keep):
    log, _ = visitors_log(2, 1000, 0, keep=keep)
    assert "disproves" in refusal(log.assign(p=0.3), group="who")
    later = np.random.default_rng(0).normal(log.arm)
    assert "goes with 'x1'" in refusal(log.assign(x1=later), group="who", context="x*")


@pytest.mark.parametrize(
    ("arms", "later"),
    [
        (2, lambda arms, rng: rng.random(len(arms)) < 0.2 + 0.15 * arms),
        (2, lambda arms, rng: rng.normal(0.4 * arms)),
        (2, lambda arms, rng: rng.normal(0, 1 + arms)),
        (
            2,
            lambda arms, rng: (rng.random(len(arms)) < 0.02 * arms) * rng.lognormal(size=len(arms)),
        ),
        (2, lambda arms, rng: np.where(rng.random(len(arms)) < 0.1 * arms, np.nan, 1.5)),
        (2, lambda arms, rng: [f"ad {n}" for n in 2 * rng.integers(30, size=len(arms)) + arms]),
        (20, lambda arms, rng: (arms > 0) & (rng.random(len(arms)) < 0.5)),
    ],
    ids=["flag", "mean", "spread", "rare amount", "blank", "nested category", "one arm of many"],
)
def test_a_context_that_the_arm_caused_is_named(arms, later):
    log, _ = even_log([0.3] * arms, 4000, 0)
    log["later"] = later(log.arm.to_numpy(), np.random.default_rng(1))
    assert refusal(log, context="*", group="none").startswith("The arm goes with 'later' more")
    assert refusal(log, context="x0", group="none") is None


def test_an_even_split_is_refused_where_the_context_chose_the_arm():
    log, _ = even_log([0.3] * 2, 2000, 0)
    log["arm"] = (log.x0 > np.random.default_rng(1).normal(size=2000)) * 1
    assert "then --propensity 0.5 is wrong" in refusal(log, propensity=0.5, context="x0")
