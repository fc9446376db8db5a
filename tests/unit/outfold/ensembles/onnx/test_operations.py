import numpy as np
import pytest

from onnx_graphs import computed
from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.graph import UnsupportedError


@pytest.mark.parametrize("size", [0, 1, 2, 7, 8, 9])
def test_bisection_finds_what_numpy_does(size):
    table, values = np.arange(size) * 2.0, np.arange(-1.0, 20)
    left, right, found = computed(
        lambda v: [
            *(ops.searchsorted(table, v, side) for side in (False, True)),
            ops.find(table, v),
        ],
        values,
    )
    assert left.tolist() == np.searchsorted(table, values).tolist()
    assert right.tolist() == np.searchsorted(table, values, "right").tolist()
    assert found.tolist() == [v // 2 if v in table else size for v in values]


def test_a_formula_keeps_the_precision_that_numpy_gives_it():
    def formula(x):
        return [x / 3 + 0.1, x * np.float64(0.1), np.maximum(x, 0.3), (x > 0) * 1.0]

    values = np.array([0.7, np.nan, -1e-3, 12345.678], np.float32)
    for found, expected in zip(computed(formula, values), formula(values), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("formula", [np.median, np.arctan, np.asarray, bool])
def test_what_cannot_be_recorded_is_refused(formula):
    with pytest.raises(UnsupportedError):
        computed(formula, np.zeros(1))
