import numpy as np
import pytest

from outfold_tasks.model_spec import ModelSpec
from small_folds import dataset, train

ROWS = 3000
RNG = np.random.default_rng(0)
WHO, YEAR, NOISE = RNG.integers(0, 500, ROWS), RNG.integers(0, 20, ROWS), RNG.normal(size=ROWS)


def test_a_forest_tells_rows_apart_that_differ_in_one_missing_value():
    features = np.column_stack([np.where(np.arange(600) % 2, np.nan, -5), NOISE[:600]])
    data = dataset(features, np.arange(600) % 2 * 10.0, [0, 0])
    assert train(data, ModelSpec("forest", "fair"), rounds=5).losses[0] == pytest.approx(
        0, abs=1e-5
    )
