"""Intervals, and when there are none."""

from functools import partial

import pytest

from logs import coverage, even_log, scored, visitors_log


@pytest.mark.parametrize(
    ("make_log", "options"),
    [
        (partial(even_log, [0.003] * 5, 2000), {"context": "x0"}),
        (partial(even_log, [0.002, 0.02, 0.5, 0.99], 300), {}),
        (partial(visitors_log, 3, 300, rate=0.03), {"group": "who"}),
        (partial(visitors_log, 2, 30, visits=100), {"group": "who"}),
    ],
    ids=["rare clicks", "rates near 0 and 1", "visitors", "a few shops"],
)
def test_each_arms_interval_covers(make_log, options):
    assert 0.93 <= coverage(make_log, 80, **options)["each arm"] < 1


def test_an_id_that_repeats_and_keeps_to_one_arm_groups_the_rows_unless_that_is_declined():
    log, _ = visitors_log(2, 300, 0)
    named, default, declined = (
        scored(log, group=group)[0].of_arm(0).dr for group in ("who", None, "none")
    )
    assert default.interval == pytest.approx(named.interval, abs=0.005)
    widths = [arm.interval[1] - arm.interval[0] for arm in (named, declined)]
    assert widths[0] > 2.5 * widths[1]


def test_an_arm_that_two_shops_show_has_no_value():
    log, _ = even_log([0.3] * 2, 2000, 0)
    scorer, learned = scored(log.assign(shop=2 * (log.index % 2) + log.arm), group="shop", folds=2)
    assert scorer.of_arm(0).dr is None
    assert "effective values of 'shop'" in learned.value().reason
