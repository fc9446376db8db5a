import numpy as np
import pytest

from outfold_tasks.features import network_inputs
from outfold_tasks.model_spec import ModelSpec
from small_folds import dataset, table, whole_fold


def test_a_networks_inputs_are_monotone_at_unit_scale_with_their_waves():
    values = np.random.default_rng(0).lognormal(0, 2, 900)
    features = np.column_stack([np.sort(values), np.full(900, 7), np.full(900, np.nan)])
    fold = whole_fold(dataset(features, values, [0, 0, 0]), ModelSpec("network", "fair"))
    found = network_inputs.fit_inputs(fold, waves=2, straight=False)
    mapped = found.inputs[:, 0]
    assert (np.diff(mapped) >= 0).all()
    assert (mapped.mean(), mapped.std()) == pytest.approx((0, 1), abs=1e-4)
    assert np.bincount(found.sources).tolist() == [5, 1, 2]
    assert found.inputs[:, 3] == pytest.approx(np.sin(4 * mapped) / 3, abs=1e-6)
    assert found.inputs[:, 5:].tolist() == [[0, 0, 1]] * 900


def test_a_network_thins_the_rows_of_a_table_that_is_too_large(monkeypatch):
    monkeypatch.setattr(network_inputs, "MAX_CELLS", 4000)
    found = network_inputs.fit_inputs(whole_fold(table(), ModelSpec("network", "fair")), 1, False)
    assert 3900 < found.inputs.size <= 4000
    assert found.rows[-1] == 599
