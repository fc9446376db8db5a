import numpy as np
import pytest

import simulated_tests as simulated
from outfold.experiments.differences import Differences
from outfold.experiments.moments import Moments


def compare(visitors, hits):
    moments = Moments.of_rate(np.array(visitors, float), np.array(hits, float))
    return Differences.against(0, moments, 0.05)


def test_on_an_even_split_it_is_the_cochran_mantel_haenszel_test():
    visitors, hits = np.array([[400, 400], [90, 90]]), np.array([[20, 35], [30, 41]])
    size, total = visitors.sum(1), hits.sum(1)
    excess = (hits[:, 1] - total / 2).sum()
    variance = (visitors.prod(1) * total * (size - total) / (size**2 * (size - 1))).sum()
    differences = compare(visitors, hits)
    assert differences.mean[1] == pytest.approx(26 / 490)
    assert (differences.mean / differences.standard_error)[1] == pytest.approx(
        excess / variance**0.5
    )


def test_a_date_that_one_arm_missed_counts_for_nothing():
    shared = compare([[500, 300]], [[50, 45]])
    more = compare([[500, 300], [9000, 0]], [[50, 45], [10, 0]])
    assert (more.mean[1], more.margin[1]) == pytest.approx((shared.mean[1], shared.margin[1]))
    assert np.isnan(compare([[500, 0], [0, 500]], [[5, 0], [0, 200]]).mean[1])


@pytest.mark.parametrize("hits", [[0, 0], [0, 9], [1000, 1000], [1000, 991]])
def test_there_is_no_interval_until_both_outcomes_have_been_seen_ten_times(hits):
    assert np.isnan(compare([[1000, 1000]], [hits]).margin[1])


def test_one_huge_amount_in_a_small_arm_is_no_clear_difference():
    cells, visitors = np.repeat([0, 1], [9900, 100]), np.array([[9900.0, 100]])
    values = np.append(np.random.default_rng(0).exponential(1, 9999), 1e5)
    assert not Differences.against(0, Moments.of_values(cells, values, visitors), 0.05).clearly(1)[
        1
    ]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("visitors", [(2000, 2000), (3600, 400), (400, 3600)])
def test_the_difference_and_the_lift_are_covered_at_every_look(visitors, sign):
    rng, misses = np.random.default_rng(0), np.zeros(2)
    for _ in range(100):
        test = simulated.rates(rng, [0.04, 0.06], visitors, days=10)
        signed = Moments(test.visitors, sign * test.totals, test.squared_deviations, test.nonzero)
        missed = np.zeros(2, bool)
        for moments in simulated.daily(signed):
            differences = Differences.against(0, moments, 0.05)
            _, low, high = (values[1] for values in differences.lift())
            missed[0] |= abs(differences.mean[1] - sign * 0.02) > differences.margin[1]
            missed[1] |= low > sign * 0.5 or high < sign * 0.5
            if np.isfinite(low):
                assert (low > 0, high < 0) == (
                    differences.clearly(1)[1],
                    differences.clearly(-1)[1],
                )
        misses += missed
        assert high - low < 1.5
    assert misses.max() <= 5
