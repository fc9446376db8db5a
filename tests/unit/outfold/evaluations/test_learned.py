"""The learned policy's interval."""

from functools import partial

import pytest

from logs import coverage, even_log, scored, simulated_log


def test_it_covers_among_equal_arms():
    held = coverage(partial(even_log, [0.3] * 5, 2000), 200)
    assert min(held["learned"], held["learned less logged"]) >= 0.94


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_it_is_widened_only_as_far_as_the_choices_are_unclear(lower_is_better):
    def inflation(log, **options):
        return scored(log, lower_is_better=lower_is_better, **options)[1].inflation

    assert inflation(even_log([0.1, 0.5, 0.9], 20_000, 0)[0]) == 1
    assert inflation(even_log([0.3] * 3, 20_000, 0)[0]) > 1.8
    assert 1 < inflation(simulated_log(40_000, 2, greed=0, personal=2)[0], context="x*") < 1.25
