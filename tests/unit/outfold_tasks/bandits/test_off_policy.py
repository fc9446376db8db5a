"""Estimates from logs."""

import numpy as np
import pytest

from logs import even_log, simulated_log
from outfold_tasks.bandits.off_policy import Candidate, Logged, replayed_value


def candidate(log, predicted, policy, clusters=None):
    cells = np.arange(len(log)), log.arm.to_numpy()
    logged = Logged(log.click.to_numpy(float), log.p.to_numpy(), predicted[cells], clusters)
    return Candidate(logged, policy[cells], (policy * predicted).sum(1))


def leaning(log):
    odds = np.exp(np.outer(log.x0, np.arange(5) - 2))
    return odds / odds.sum(1, keepdims=True)


def test_the_estimates_are_obps_given_the_same_reward_model():
    """From obp 0.4.1: InverseProbabilityWeighting, its self-normalised form, and DoublyRobust."""
    log, truth = simulated_log(2000, 5)
    policy = candidate(log, 0.1 + 0.5 * truth, leaning(log))
    assert [policy.value(name).value for name in ("ips", "snips", "dr")] == pytest.approx(
        OBP, rel=1e-9
    )


OBP = [0.3263439761703964, 0.32823737540452147, 0.3290047540943216]


@pytest.mark.parametrize("base", [-1, -4, -5.5])
def test_95_percent_intervals_cover_the_truth_for_common_and_for_rare_clicks(base):
    everyone, truth = simulated_log(400_000, 5, seed=10**6, base=base)
    value = (leaning(everyone) * truth).sum(1).mean()
    gain = value - truth[np.arange(len(truth)), everyone.arm].mean()
    hits = []
    for seed in range(500):
        log, truth = simulated_log(3000, 5, seed, base=base)
        policy = candidate(log, 0.5 * (truth + truth.mean()), leaning(log))
        values = [(policy.value(name), value) for name in ("ips", "snips", "dr")]
        pairs = [*values, (policy.over_logged("dr"), gain)]
        hits.append([each.interval[0] <= wanted <= each.interval[1] for each, wanted in pairs])
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 4, abs=0.03)


def test_few_skewed_sales_miss_the_truth_no_more_often_than_claimed_on_either_side():
    rng, ends = np.random.default_rng(0), []
    for _ in range(2000):
        sales = (rng.random(1000) < 0.1) * rng.lognormal(-0.5, 1, 1000)
        log = Logged(sales, np.ones(1000), np.zeros(1000), None)
        ends.append(Candidate.as_logged(log).value("dr").interval)
    lows, highs = np.transpose(ends)
    assert np.mean(lows > 0.1) < 0.025
    assert 0.005 < np.mean(highs < 0.1) < 0.03


def test_an_arm_with_no_click_gets_a_range_and_a_visitors_rows_count_once():
    log, truth = simulated_log(2000, 5, base=-4, greed=0)
    log.loc[log.arm == 0, "click"] = 0
    low, high = candidate(log, 0 * truth, np.eye(5)[[0] * 2000]).value("ips").interval
    assert (low, high * (log.arm == 0).sum()) == pytest.approx((0, 3.84), abs=0.4)
    once, _ = simulated_log(500, 5)
    copies = once.loc[once.index.repeat(4)]
    widths = [
        np.ptp(candidate(log, np.zeros((len(log), 5)), leaning(log), groups).value("ips").interval)
        for log, groups in ((once, None), (copies, copies.index.to_numpy()))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.05)


def always(arm, log, predicted):
    return candidate(log, predicted, np.eye(predicted.shape[1])[np.full(len(log), arm)])


def test_no_model_rules_out_a_rate_of_0_for_an_arm_with_no_click():
    for seed in range(20):
        log, truth = even_log([0, *[0.005] * 29], 9000, seed)
        spiky = np.random.default_rng(seed).random(truth.shape) < 0.004
        estimate = always(0, log, 0.002 + 0.6 * spiky).value("dr")
        assert estimate.interval[0] == 0 <= estimate.value < estimate.interval[1]


def test_a_rare_rate_is_covered_when_the_model_has_a_few_wild_predictions():
    held = []
    for seed in range(300):
        log, truth = even_log([0.001, *[0.005] * 19], 5000, seed)
        spiky = np.random.default_rng(seed).random(truth.shape) < 0.004
        low, high = always(0, log, 0.002 + 0.6 * spiky).value("dr").interval
        held.append(low <= 0.001 <= high)
    assert np.mean(held) >= 0.95


@pytest.mark.parametrize("size", [1, 20])
def test_an_arm_with_no_click_has_wilsons_upper_end_however_common_clicks_are_elsewhere(size):
    log, truth = even_log([0, 1], 400, 0)
    estimate = always(0, log.assign(click=size * log.click), 0 * truth).value("dr")
    assert estimate.interval == pytest.approx((0, size * 3.84 / 200), rel=0.01)


@pytest.mark.parametrize("estimator", ["ips", "snips", "dr"])
@pytest.mark.parametrize("rate", [0.002, 0.998])
def test_a_rates_estimates_stay_between_0_and_1(estimator, rate):
    for seed in range(40):
        log, truth = even_log([rate, 0.5], 200, seed)
        policy = always(0, log, np.random.default_rng(seed).random(truth.shape))
        value, gain = policy.value(estimator), policy.over_logged(estimator)
        assert 0 <= value.interval[0] <= value.value <= value.interval[1] <= 1
        assert value.interval[0] < value.interval[1]
        assert -1 <= gain.interval[0] <= gain.value <= gain.interval[1] <= 1
        assert gain.value == pytest.approx(value.value - log.click.mean())


def test_a_reward_that_can_be_negative_is_not_cut_off():
    log, truth = even_log([0.01, 0.9], 2000, 0)
    policy = always(0, log.assign(click=log.click - 0.5), 0 * truth)
    assert policy.value("snips").value == pytest.approx(-0.49, abs=0.01)


def test_a_replay_of_rare_clicks_has_a_skewed_interval_that_is_not_empty_at_0():
    clicks = (np.arange(2000) < 4) * 1.0
    low, high = replayed_value(0, clicks, 400, 0).interval
    assert (low, high) == pytest.approx((0, 3.84 / 400), abs=0.003)
    common = (np.arange(2000) < 1000) * 1.0
    assert replayed_value(0.5, common, 400, 0).interval == pytest.approx((0.451, 0.549), abs=1e-3)
