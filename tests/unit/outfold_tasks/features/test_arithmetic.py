import numpy as np
import pytest

from outfold_tasks.features.arithmetic import NOTHING, Arithmetic
from outfold_tasks.model_spec import ModelSpec
from small_folds import dataset, train, whole_fold

RNG = np.random.default_rng(0)
EXTRA = ModelSpec("extra", "huber", params={"eta": 0.2})


def test_operations_go_from_left_to_right_and_a_zero_divides():
    operands, operations = np.array([[0, 0, 0], [1, 1, 2], [2, 2, 2]]), [[0, 1, 3], [2, NOTHING, 0]]
    values = Arithmetic(operands, np.array(operations)).values(
        np.array([[6, 2, 3], [1, 1, 0]], "f4")
    )
    assert values == pytest.approx(np.array([[24, 4, 5], [0, 0, 1e30]]))


@pytest.mark.parametrize("numbers", [0, 1, 2, 5])
def test_only_numbers_of_several_values_are_combined(numbers):
    others = [RNG.integers(0, 9, 90), RNG.integers(0, 2, 90)]
    features = np.column_stack([*others, RNG.normal(size=(90, numbers))])
    fold = whole_fold(dataset(features, features[:, 0], [9, 0] + [0] * numbers), EXTRA)
    arithmetic, derived = Arithmetic.fit(fold, [])
    assert set(arithmetic.operands.ravel()) == set(range(2, 2 + numbers) if numbers > 1 else ())
    assert (arithmetic.operands[0] != arithmetic.operands[1]).all()
    assert derived.values.shape == (90, arithmetic.operands.shape[1])


def test_trees_follow_a_formula_of_three_numbers_far_better_with_them():
    features = RNG.uniform(1, 2, (900, 5))
    data = dataset(
        features, np.sin(6 * (features[:, 0] - features[:, 1] + features[:, 2])), [0] * 5
    )
    plain, derived = (train(data, m, rounds=150) for m in (EXTRA, EXTRA.using("arithmetic")))
    assert derived.losses[0] < 0.6 * plain.losses[0]
