import numpy as np
import pytest
from scipy import stats

from bandit_games import simulate
from outfold_tasks.bandits.environments.changing import RandomArms


@pytest.mark.parametrize(("batch", "published"), [(1, 9105), (10, 9049), (100, 11_550)])
def test_published_regrets_with_arms_that_are_replaced(batch, published):
    """Chapelle and Li 2011, table 1. A plain loop lies 7% above the first two as well."""
    game = RandomArms(np.full(10, 0.5), 4, 4, 0.001)
    assert simulate(game, "thompson", 10**6, 16, batch=batch).regrets.mean() == pytest.approx(
        published, rel=0.1
    )


def test_each_replication_draws_its_own_arms():
    regrets = simulate(RandomArms(np.full(2, 0.5), 1, 1, 0), "as-run", 100, 4000).regrets
    assert stats.kstest(regrets / 50, stats.triang(0).cdf).pvalue > 0.001
