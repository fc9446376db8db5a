import numpy as np
import pytest

from outfold_tasks.features.history import fit_history

ROWS, RNG = 3000, np.random.default_rng(0)
WHO, YEAR = RNG.integers(0, 500, ROWS), RNG.integers(0, 20, ROWS)
FEATURES = np.column_stack([WHO, YEAR, RNG.lognormal(size=(ROWS, 3))])


def test_an_entitys_nearest_rows_in_time_are_used():
    walks = np.random.default_rng(1).normal(size=(500, 20)).cumsum(1)
    places, outcomes = WHO.astype(float), np.tile(walks[WHO, YEAR][:, None], 2)
    history, values = fit_history(places, FEATURES, [0] * 5, outcomes, np.arange(ROWS))
    assert history.feature == 1
    for row in range(50):
        before = (WHO[row] == WHO) & (YEAR[row] > YEAR)
        year = YEAR[before].max(initial=-1)
        wanted = [walks[WHO[row], year]] * 2 + [year - YEAR[row]] if before.any() else [np.nan] * 3
        assert values[row, :3] == pytest.approx(wanted, nan_ok=True, abs=1e-5)
