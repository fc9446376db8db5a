import numpy as np
import pytest
from scipy import stats

from outfold.experiments import sequential
from outfold.experiments.sequential import critical_z


@pytest.mark.parametrize("alpha", [0.05, 1e-6])
@pytest.mark.parametrize("information", [3, 700, 40_000, 2e8])
def test_the_boundary_is_where_the_mixture_of_likelihood_ratios_reaches_one_over_alpha(
    information, alpha
):
    z, shifts = critical_z(information, alpha), sequential.EFFECTS * information**0.5
    prior = stats.cauchy(np.log(0.025), 0.5).pdf(np.log(sequential.EFFECTS))
    ratios = (stats.norm.pdf(z - shifts) + stats.norm.pdf(z + shifts)) / 2 / stats.norm.pdf(z)
    assert np.average(ratios, weights=prior) == pytest.approx(1 / alpha, rel=0.02)


def test_a_random_walk_seldom_crosses_it_and_often_crosses_that_of_a_single_look():
    information = np.geomspace(1, 1e8, 1500)
    steps = (
        np.random.default_rng(0).normal(size=(2000, 1500)) * np.diff(information, prepend=0) ** 0.5
    )
    z = np.abs(steps.cumsum(1)) / information**0.5
    assert 0.025 < (z > critical_z(information, 0.05)).any(1).mean() <= 0.05
    assert (z > 1.96).any(1).mean() > 0.7
