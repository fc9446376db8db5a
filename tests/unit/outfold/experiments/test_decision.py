import numpy as np
import pytest

import simulated_tests as simulated
from ab_tables import by_date, counts
from outfold import allocate
from outfold.experiments.decision import Decision, visitors_needed


@pytest.mark.parametrize("case", simulated.EQUAL_ARMS)
def test_equal_arms_seldom_give_a_winner_at_any_look(case):
    rng = np.random.default_rng(0)
    named = [simulated.stop(simulated.EQUAL_ARMS[case](rng, days=12))[1] for _ in range(100)]
    assert named.count(None) >= 95


def test_a_tenth_more_conversions_is_found_by_day_17():
    rng = np.random.default_rng(0)
    tests = (simulated.rates(rng, [0.05, 0.055], days=20) for _ in range(400))
    days, arms = zip(*(simulated.stop(simulated.daily(test)) for test in tests), strict=True)
    assert np.median(days) <= 17
    assert 0 not in arms


def test_more_arms_widen_each_interval():
    two, five = (allocate(counts(9000, [450, 560, 450, 450, 450][:arms])) for arms in (2, 5))
    assert (two.ship, five.ship) == ("B", None)


def test_two_good_arms_need_not_part_for_one_to_ship():
    result = allocate(counts(20_000, [1000, 1300, 1320]))
    assert (result.decision, result.ship, result.winner) == ("ship", "C", None)
    assert "It is not clearly better than B." in result.verdict


def test_an_arm_that_lost_and_was_retired_does_not_hold_up_one_added_later():
    early, late = ([9000, 9000, 0], [450, 200, 0]), ([9000, 0, 9000], [450, 0, 700])
    assert allocate(by_date(early, late)).winner == "C"


@pytest.mark.parametrize(
    ("lower_is_better", "decision", "winner"), [(False, "ship", "B"), (True, "do not ship", "A")]
)
def test_a_cost_turns_the_verdict_round(lower_is_better, decision, winner):
    result = allocate(counts(20_000, [1000, 1300]), lower_is_better=lower_is_better)
    assert (result.decision, result.winner) == (decision, winner)
    assert result.arms["B"].lift.mean == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("guardrail", "values"), [("x:down", [200, 400]), ("x:up", [400, 200]), ("x", [400, 200])]
)
def test_a_guardrail_vetoes_the_winner_and_takes_its_traffic(guardrail, values):
    result = allocate(counts(20_000, [1000, 1300], x=values), guardrail=guardrail)
    assert (result.decision, result.winner, result.ship) == ("do not ship", None, None)
    assert "A guardrail vetoes B" in result.verdict
    assert result.arms["B"].share == 0.01
    assert allocate(counts(20_000, [1000, 1300], x=values[::-1]), guardrail=guardrail).winner == "B"


def test_after_a_veto_the_next_best_arm_ships_or_is_waited_for():
    options = {"guardrail": "errors:down"}
    assert allocate(counts(20_000, [1000, 1900, 1300], errors=[50, 300, 50]), **options).ship == "C"
    waiting = allocate(counts(20_000, [1000, 1900, 1020], errors=[50, 300, 50]), **options)
    assert (waiting.decision, waiting.winner) == ("wait", None)


def test_a_guardrail_that_rose_with_no_direction_given_is_pointed_out():
    table = counts(20_000, [1000, 1300], refunds=[200, 400])
    assert "--guardrail refunds:down" in allocate(table, guardrail="refunds").notes[-1]
    assert "Warning" not in "".join(allocate(table, guardrail="refunds:up").notes)


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_a_large_flat_test_stops_and_a_small_one_waits(lower_is_better):
    options = {"mde": 0.05, "lower_is_better": lower_is_better}
    large = allocate(counts(400_000, [20_000, 20_050]), **options)
    assert (large.decision, large.futile, large.visitors_needed) == ("do not ship", True, 0)
    assert "Stop: no difference that large" in large.verdict
    small = allocate(counts(4000, [200, 201]), **options)
    assert (small.decision, small.futile) == ("wait", False)
    assert f"{small.visitors_needed:,} more visitors" in small.verdict


def test_a_large_gain_that_is_vetoed_is_not_called_no_difference():
    table = counts(400_000, [20_000, 20_000, 25_000], errors=[500, 500, 900])
    result = allocate(table, mde=0.05, guardrail="errors:down")
    assert (result.decision, result.futile) == ("do not ship", False)
    assert "keep A. A gain of 5% is ruled out for B. A guardrail vetoes C" in result.verdict


def test_a_loss_that_is_not_ruled_out_is_not_called_no_difference():
    table = counts(100_000, [5000, 4850])
    assert "Stop: no gain that large" in allocate(table, mde=0.05).verdict
    assert allocate(table, mde=0.05, lower_is_better=True).decision == "wait"


@pytest.mark.parametrize("arms", [2, 4])
def test_the_visitors_needed_find_a_lift_of_the_mde_four_times_in_five(arms):
    needed = allocate(counts(2000, [100] * arms), mde=0.1).visitors_needed
    rng, rates = np.random.default_rng(0), [0.05, 0.055, 0.05, 0.05][:arms]
    tests = (simulated.rates(rng, rates, 2000 + needed // arms, days=1) for _ in range(500))
    shipped = [Decision.of(simulated.design_of(test)).choice == 1 for test in tests]
    assert np.mean(shipped) == pytest.approx(0.8, abs=0.06)


def test_an_undecided_test_always_needs_more_visitors():
    for visitors in (1000, 30_000, 50_000, 60_000):
        moments = simulated.Moments.of_rate(
            np.full((1, 2), visitors * 1.0), visitors * np.array([[0.05, 0.0525]])
        )
        design = simulated.design_of(moments)
        assert visitors_needed(design, Decision.of(design, 0.1), 0.1) > 10_000
