import numpy as np
import pytest
from scipy import stats

from outfold_tasks.blending.metropolis import random_walk


def looks_normal_3_2(mean, sd):
    rng, length = np.random.default_rng(0), 100_000
    states, energies = np.zeros((length + 1, 1)), np.zeros(length + 1)
    moves = 5 * rng.standard_normal((length, 1))
    energy = lambda _, x: (x[0] - mean) ** 2 / (2 * sd**2)  # noqa: E731
    random_walk(energy, None, -np.inf, moves, rng.random(length), states, energies)
    return stats.kstest(states[1000::20, 0], stats.norm(3, 2).cdf).pvalue > 0.01


def test_metropolis_hastings_recovers_a_normal():
    assert looks_normal_3_2(3, 2)


@pytest.mark.parametrize(("mean", "sd"), [(3.3, 2), (3, 2.4)])
def test_a_wrong_target_fails_the_same_test(mean, sd):
    assert not looks_normal_3_2(mean, sd)
