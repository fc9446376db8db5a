import math

import numpy as np
import pytest
from scipy import stats

from outfold_tasks.bandits import draws, simulation

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")  # hashes wrap


def test_the_series_match_the_standard_functions():
    values = np.random.default_rng(0).lognormal(0, 20, 500)
    assert [draws.log(v) for v in values] == pytest.approx(np.log(values), rel=1e-13)
    for x in simulation.replication_keys(0, 0, 300):
        radius = math.sqrt(-2 * math.log(1 - draws.uniform(x)))
        angle = 2 * math.pi * (draws.uniform(draws.mix(x + draws.GOLDEN)) - 0.5)
        expected = radius * math.sin(angle), radius * math.cos(angle)
        assert draws.normal_pair(x) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 40), (2.5, 1.2), (300, 900)])
def test_beta_draws_are_exact_and_the_quick_path_agrees(a, b):
    terms = draws.gamma_term(a), draws.gamma_term(b)
    keys = simulation.replication_keys(a, 0, 8000)
    exact = np.array([draws.beta(x, *terms) for x in keys])
    quick = np.array(
        [draws.quick_beta(draws.mix(x + draws.GOLDEN), *draws.normal_pair(x), *terms) for x in keys]
    )
    assert stats.kstest(exact, stats.beta(a, b).cdf).pvalue > 0.001
    assert stats.kstest(exact, stats.beta(a * 1.2, b).cdf).pvalue < 0.001
    assert (quick >= 0).mean() > 0.75
    assert (quick == exact)[quick >= 0].all()
