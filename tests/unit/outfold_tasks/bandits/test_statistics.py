import numpy as np
import pytest
from scipy import stats

from bandit_games import simulate, steady
from outfold_tasks.bandits import statistics


def test_merged_batches_equal_one_batch():
    game = steady((0.3, 0.4))
    parts = statistics.batches(730, 1, 300, 2)
    assert [n for part in parts for n in part] == list(range(730))
    merged = statistics.merge(simulate(game, "ucb", 300, len(p), first=p.start) for p in parts)
    whole = simulate(game, "ucb", 300, 730)
    curves = whole.curves.astype(float)
    assert merged.raw.pulls.tolist() == whole.raw.pulls.tolist()
    assert merged.raw.rewards.tolist() == whole.raw.rewards.tolist()
    assert merged.mean == pytest.approx(curves.mean(1), 1e-6)
    assert merged.standard_error == pytest.approx(stats.sem(curves, axis=1), abs=1e-6)
    assert merged.quantiles == pytest.approx(
        np.quantile(curves, statistics.QUANTILES, axis=1), 1e-6
    )


@pytest.mark.parametrize("horizon", [1, 2, 7, 100, 499, 10_000, 12_345, 10**10])
def test_checkpoints_are_close_on_a_logarithmic_axis_and_on_a_linear_one(horizon):
    rounds = statistics.checkpoints_for(horizon)
    assert (rounds[0], rounds[-1]) == (1, horizon)
    steps = np.diff(rounds)
    assert (steps > 0).all()
    assert (steps <= 1 + np.minimum(0.3 * rounds[:-1], horizon / 20)).all()
