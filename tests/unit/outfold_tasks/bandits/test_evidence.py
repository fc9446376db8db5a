"""What a past test shows, against simulations whose truth is known."""

import numpy as np
import pytest

from outfold_tasks.bandits.evidence import Evidence


def adaptive_test(rng, rates, amounts):
    """Yields the evidence after each of 40 days, on which the leader gets most of the traffic."""
    visitors, totals, squares, nonzero = *np.zeros((3, len(rates))), 0
    for _ in range(40):
        leader = np.argmax(totals / np.maximum(visitors, 1))
        for arm, rate in enumerate(rates):
            count = 400 if arm == leader else 40
            rewards = amounts(rng.binomial(count, rate))
            visitors[arm] += count
            totals[arm] += rewards.sum()
            squares[arm] += rewards @ rewards
            nonzero += len(rewards)
        deviations = None if amounts is np.ones else squares - totals**2 / visitors
        yield Evidence(visitors.copy(), totals.copy(), deviations, nonzero)


@pytest.mark.parametrize("revenue", [False, True])
def test_intervals_hold_at_every_look_of_an_adaptive_test_where_usual_ones_do_not(revenue):
    rng, rates = np.random.default_rng(0), np.array([0.05, 0.05, 0.06])
    amounts = (lambda count: rng.lognormal(0, 1, count)) if revenue else np.ones
    truth, ours, usual, widths = rates * (np.exp(0.5) if revenue else 1), 0, 0, []
    for _ in range(120):
        looks = list(adaptive_test(rng, rates, amounts))
        bounds = np.array([look.intervals() for look in looks])
        errors = np.array([np.sqrt(look.variances / look.visitors) for look in looks])
        ours += ((bounds[:, 0] > truth) | (bounds[:, 1] < truth)).any()
        usual += (np.abs([look.means for look in looks] - truth) > 1.96 * errors).any()
        widths.append((bounds[-1, 1] - bounds[-1, 0]) / (2 * errors[-1]))
    assert ours <= 6
    assert usual > 30
    assert np.mean(widths) < 4.5


def test_pooling_takes_noise_for_noise_and_a_real_difference_for_one():
    rng = np.random.default_rng(0)
    noise, chance = Evidence(np.full(6, 2300.0), np.array([40.0, 42, 38, 31, 43, 37])).pooled_draws(
        4000, rng
    )
    assert chance > 0.3
    assert np.ptp(noise.mean(0)) < 0.15 * (43 - 31) / 2300
    real, chance = Evidence(np.full(2, 20_000.0), np.array([1000.0, 1300])).pooled_draws(4000, rng)
    assert chance < 1e-4
    assert real.mean(0) == pytest.approx([0.05, 0.065], abs=5e-4)
    assert real.std(0) == pytest.approx(np.sqrt(0.0575 * 0.9425 / 20_000), rel=0.1)


def test_a_tiny_arm_is_taken_to_be_like_the_others():
    evidence = Evidence(np.array([5000.0, 5000, 10, 0]), np.array([200.0, 215, 2, 0]))
    draws, _ = evidence.pooled_draws(4000, np.random.default_rng(0))
    assert draws.mean(0) == pytest.approx(0.043, abs=0.01)
    assert np.array(evidence.intervals())[:, 3].tolist() == [0, 1]


def test_draws_of_amounts_centre_on_the_data_and_a_new_arm_on_the_others():
    visitors, means = np.array([10_000.0, 10_000, 0]), np.array([20.0, 30, 0])
    evidence = Evidence(visitors, visitors * means, visitors * 50**2, nonzero=4000)
    draws = evidence.own_draws(50_000, np.random.default_rng(0))
    assert draws.mean(0) == pytest.approx([20, 30, 25], rel=0.02)
    assert draws.std(0) == pytest.approx([0.5, 0.5, 25], rel=0.02)
    pooled, chance_equal = evidence.pooled_draws(5000, np.random.default_rng(0))
    assert pooled.mean(0)[:2] == pytest.approx([20, 30], rel=0.01)
    assert chance_equal < 1e-9
