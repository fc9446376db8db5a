"""The search, against a simulated clock."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outfold.ensembles.cross_validation import _pooled_losses
from outfold.ensembles.selection.journal import Journal, Meter
from simulated_search import SIZES, proposal, simulate


@settings(max_examples=25)
@given(st.floats(8, 200), st.sampled_from([1, 2, 3, 8]), st.integers(0, 99))
def test_it_ends_in_time_with_a_model_having_used_most_of_the_time(limit, slots, seed):
    outcome = simulate(limit, slots, seed=seed)
    assert outcome.finished
    assert outcome.ended <= 1.02 * limit + 0.5  # by its own planning, with nothing given up
    assert outcome.useful > 0.6 * limit * slots


def test_64_slots_are_kept_busy_with_moves_that_end_in_time():
    assert simulate(60, 64).useful > 0.9 * 60 * 64


def test_long_tries_do_not_keep_the_best_models_from_being_finished():
    every_fold = replace(SIZES, pilots=5)
    seconds = {f"variation-{n}": 40 for n in range(1000)}
    outcome = simulate(100, 64, seconds=seconds, sizes=every_fold, effort=64)
    finishes = [began for began, action in outcome.actions if action.kind == "finish"]
    assert sum(began < 10 for began in finishes) >= 5


def test_two_slots_for_a_time_do_what_one_does_in_twice_that():
    one, two = simulate(120, 1), simulate(60, 2)
    assert two.useful == pytest.approx(one.useful, rel=0.1)


def test_workers_that_join_late_are_put_to_work():
    outcome = simulate(60, lambda now: 2 if now < 30 else 16)
    assert outcome.useful > 0.85 * (30 * 2 + 30 * 16)


def test_a_slow_pilot_holds_nothing_up():
    opening = [proposal("slow", "user"), proposal("quick")]
    outcome = simulate(100, 2, opening, {"slow": 60, "quick": 1}, {"quick": 5})
    assert min(began for began, action in outcome.actions if action.kind == "finish") < 50


def test_a_model_that_cannot_be_cut_short_is_tried_only_with_time_to_finish_it():
    opening = [proposal("first"), replace(proposal("whole"), min_seconds=3), proposal("last")]
    seconds = {"first": 0.2, "whole": 3, "last": 0.2}

    def tried(limit):
        actions = simulate(limit, 2, opening, seconds, varies=False).actions
        return {action.name for _, action in actions}

    assert (tried(6), tried(60)) == ({"first", "last"}, {"first", "whole", "last"})


def test_where_models_learn_slowly_the_first_is_not_cut_short_for_the_sake_of_others():
    seconds = {f"default-{n}": 1.5 for n in range(8)}
    assert not simulate(10, 2, seconds=seconds).trials["default-0"].pilot.cut_short


def test_more_time_buys_more_rounds_then_repeats_and_only_for_models_that_help():
    opening, seconds = [proposal("good"), proposal("useless")], {"good": 1, "useless": 1}
    tight, roomy, ample = (
        simulate(limit, 1, opening, seconds, {"good": 1, "useless": 0}, varies=False).trials
        for limit in (8, 28, 200)
    )
    assert 1 <= tight["good"].multiplier < roomy["good"].multiplier < ample["good"].multiplier
    assert (roomy["good"].repeats, ample["good"].repeats) == (0, 2)
    assert not ample["useless"].fitted


def test_a_network_that_has_converged_is_repeated_and_not_stretched():
    trial = simulate(100, 1, [proposal("net", learner="network")], {"net": 1}, varies=False).trials[
        "net"
    ]
    assert (trial.multiplier, trial.repeats) == (1, 9)


@pytest.mark.parametrize(("limit", "room"), [(120, 16), (1920, 64), (100_000, 144)])
def test_the_kept_models_stay_within_a_room_on_disk_that_grows_with_the_budget(limit, room):
    small = replace(SIZES, megabytes=16)
    trial = simulate(limit, 1, [proposal("a")], {"a": 1}, sizes=small, varies=False).trials["a"]
    assert room / 2.2 < trial.megabytes * trial.multiplier * (5 + 10 * trial.repeats) <= room


def test_a_users_models_are_finished_as_written_or_not_at_all():
    opening = [proposal(name, "user") for name in ("too long", "fits", "useless")]
    seconds = {"fits": 2.6, "useless": 1, "too long": 9}
    worth = {"fits": 1, "useless": 0, "too long": 0}
    outcome = simulate(30, 1, opening, seconds, worth, varies=False)
    assert set(outcome.finished) == {"fits", "useless"}
    assert {(action.kind, action.multiplier) for _, action in outcome.actions} == {
        ("try", 1),
        ("finish", 1),
    }


def test_with_too_little_time_one_of_ours_is_shortened():
    outcome = simulate(1, 1, [proposal("a")], {"a": 5})
    assert outcome.finished
    assert outcome.useful < 1.3


def test_the_limit_is_slot_time_that_more_slots_or_a_higher_limit_add_to():
    done = Journal(used=20)
    assert [done.allowance(*now) for now in ((10, 2), (20, 2), (10, 4), (5, 2))] == [0, 10, 5, 0]
    meter = Meter(now=0, slots=1)
    meter.read(6, slots=4)
    meter.read(10, slots=4)
    assert (meter.slot_seconds, meter.missed) == (22, 18)


def test_pilots_choose_their_rounds_together_by_weight():
    def pilot(losses, weight=1, cut_short=False):
        rounds = [1, 2, 4, 8][: len(losses)]
        return SimpleNamespace(
            checkpoints=rounds, losses=losses, held_out_weight=weight, cut_short=cut_short
        )

    def best(*runs):
        choices, losses = _pooled_losses(runs)
        return choices[losses.argmin()]

    assert best(pilot([5, 3, 4]), pilot([9, 8, 6, 5])) == 8
    assert best(pilot([5, 3, 4], weight=9), pilot([9, 8, 6, 5])) == 2
    assert best(pilot([5, 4, 3], cut_short=True), pilot([9, 8, 6, 5])) == 2
