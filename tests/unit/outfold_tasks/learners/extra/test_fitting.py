import numba
import numpy as np
import pytest

from outfold_tasks.learners.extra.lanes import LANES, sum_right
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import unpack
from outfold_tasks.training import steps
from outfold_tasks.training.records import Train
from outfold_tasks.training.verification import verify_fold
from small_folds import dataset, table, train

RNG = np.random.default_rng(0)
EXTRA = ModelSpec("extra", "huber", params={"eta": 0.2})


def with_params(**params):
    return ModelSpec("extra", "squared", params=EXTRA.params | params)


def test_the_vector_loop_sums_the_rows_that_reach_each_threshold():
    block, least = (
        RNG.integers(0, 256, (50, LANES), np.uint8),
        RNG.integers(0, 256, LANES, np.uint8),
    )
    rows, derivatives = np.arange(1, 50, 3, np.uint32), RNG.normal(size=(2, 50)).astype("f4")
    sums = np.ones((2, LANES), "f4")
    numba.njit(lambda a, b, c, d, e: sum_right(a, b, c, d, e))(
        block, least, rows, derivatives, sums
    )
    assert sums == pytest.approx(derivatives[:, rows] @ (block[rows] >= least), abs=1e-5)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_it_learns_and_the_saved_trees_predict_what_was_scored(symmetric, classes):
    data, metric, loss = table(), MetricSpec("rmse"), "squared"
    if classes:
        data = table((data.features[:, 2] + np.isnan(data.features[:, 0])) % classes)
        metric, loss = MetricSpec("logloss", classes=classes), "logloss"
    model = ModelSpec("extra", loss, params={"eta": 0.2, "symmetric": symmetric, "leaf_rows": 2})
    trained = steps.train(Train(model.using("arithmetic"), metric, 0, 0), data)
    assert trained.losses.min() < 0.65 * trained.losses[0]
    verify_fold(trained, trained.kept[-1], data, np.flatnonzero(data.splitter.test_rows(0)))


def test_a_leaf_takes_a_newton_step_on_its_rows():
    side = np.arange(600) % 2
    data = dataset(side[:, None], side * 8.0, [0])
    stump = with_params(eta=0.5, depth=1, subsample=1, **{"lambda": 200})
    assert np.unique(train(data, stump, rounds=1).held_out(1)) == pytest.approx([3, 5])


def test_no_leaf_has_fewer_rows_than_asked():
    values = RNG.normal(size=600)
    model = with_params(leaf_rows=90, subsample=1, depth=6)
    trained = train(dataset(values[:, None], values, [0]), model, rounds=1)
    assert 2 <= len(np.unique(trained.held_out(1))) <= 400 // 90


def test_a_symmetric_tree_has_one_split_a_level():
    trained = train(table(), with_params(symmetric=True, depth=3), rounds=1)
    trees = unpack(SavedTrees, trained.model.saved)
    splits = list(zip(trees.tests, trees.values, strict=True))
    assert [len(set(splits[a:b])) for a, b in ((0, 1), (1, 3), (3, 7))] == [1, 1, 1]
    assert len(splits) == 15


def test_every_one_of_many_features_can_be_found():
    features = RNG.normal(size=(600, 70))
    for column in (0, 33, 69):
        data = dataset(features, np.sign(features[:, column]), [0] * 70)
        assert train(data, EXTRA, rounds=60).losses[0] < 0.25
