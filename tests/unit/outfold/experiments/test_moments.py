import numpy as np
import pytest

from outfold.experiments.moments import Moments


def test_dates_add_up_to_each_arms_own_mean_and_variance():
    rng = np.random.default_rng(0)
    cells = rng.integers(0, 6, 500)
    values = rng.normal(cells, 1) + 1e9
    visitors = np.bincount(cells).reshape(3, 2).astype(float)
    evidence = Moments.of_values(cells, values, visitors).observed()
    arms = [values[cells % 2 == arm] for arm in range(2)]
    assert evidence.means == pytest.approx([arm.mean() for arm in arms], abs=1e-4)
    assert evidence.squared_deviations == pytest.approx(
        [arm.var() * len(arm) for arm in arms], 1e-4
    )


def test_within_dates_an_arm_is_not_credited_with_the_dates_that_it_met():
    visitors = np.array([[9000.0, 1000, 0], [1000, 4000, 5000]])
    moments = Moments.of_rate(visitors, visitors * np.add.outer([0.04, 0.1], [0, -0.01, 0.005]))
    means = moments.within_dates().means
    assert means - means[0] == pytest.approx([0, -0.01, 0.005])
    assert visitors.sum(0) @ means == pytest.approx(moments.totals.sum())


def test_visitors_count_only_as_far_as_the_arms_ran_side_by_side():
    visitors = np.array([[9900.0, 100], [100, 9900]])
    counted = Moments.of_rate(visitors, visitors / 10).within_dates().visitors
    assert 1 / (1 / counted).sum() == pytest.approx(2 * 99)
