import numpy as np

from outfold.ensembles.thinning import MAX_LOSS, OutOfFoldBlend, dispensable
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec


def test_the_slower_twin_goes_first_and_a_needed_member_stays_whatever_it_costs():
    first, second, noise = np.random.default_rng(0).normal(size=(3, 2000))
    margins = np.column_stack([first, first + noise[::-1] / 50, second])
    weights = {"quick": 0.5, "twin": 0.5, "needed": 1.0}
    observed = Observed(first + second + noise, np.ones(2000))
    blend = OutOfFoldBlend(metric_for(MetricSpec("mae")), weights, margins, observed)
    seconds = {"quick": 1, "twin": 50, "needed": 100}
    assert dispensable(blend, seconds, 151) == ([], 0)
    for budget in (150, 1):
        left_out, rise = dispensable(blend, seconds, budget)
        assert len(left_out) == 1
        assert "needed" not in left_out
        assert abs(rise) < MAX_LOSS
    margins[:, :2] = first[:, None] + np.column_stack([noise, np.roll(noise, 500)])[::-1] / 10
    assert dispensable(blend, seconds, 150)[0] == ["twin"]
