import numpy as np
import pytest

from outfold_tasks.blending.elimination import elimination_order


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("classes", [(), (3,)])
def test_a_copy_goes_first_though_it_has_more_weight_than_the_others(unit, classes):
    margins = unit * np.random.default_rng(0).normal(size=(500, *classes, 3))[..., [0, 0, 1, 2]]
    order = elimination_order(margins, np.array([0.3, 0.3, 0.15, 0.25]))
    assert order[1:3].tolist() == [3, 2]


def test_models_that_are_all_alike_are_still_ordered():
    assert sorted(elimination_order(np.ones((9, 3)), np.array([0.5, 0.25, 0.25]))) == [0, 1, 2]
