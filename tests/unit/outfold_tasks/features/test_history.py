import numpy as np
import pyarrow as pa
import pytest

from outfold.columns.texts import bag_of
from outfold.tables.labels import Labels
from outfold_tasks.features.history import fit_history

ROWS = 3000
RNG = np.random.default_rng(0)
WHO, YEAR, NOISE = RNG.integers(0, 500, ROWS), RNG.integers(0, 20, ROWS), RNG.normal(size=ROWS)
SIZES = RNG.lognormal(size=(ROWS, 2))
WORDS = RNG.integers(0, 300, (ROWS, 8))
BAG, LENGTHS = bag_of(
    Labels(np.arange(ROWS), pa.array([" ".join(f"w{n}" for n in row) for row in WORDS])), 4
)
FEATURES = np.column_stack([WHO, YEAR, SIZES, LENGTHS])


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
