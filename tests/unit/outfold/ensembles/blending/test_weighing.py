import numpy as np
import pytest

from outfold.ensembles.blending.weighing import _row_sets, judged_folds
from outfold_tasks.splitting import SPLITTERS
from outfold_tasks.splitting.base import SplitKeys

KEYS = SplitKeys(np.ones(600, bool), times=np.arange(600))


def merged(kind):
    return SPLITTERS[kind].split(KEYS, 5, np.random.default_rng(0)).merged(5)


@pytest.mark.parametrize(("kind", "fits"), [("shuffle", 1 + 5 + 10), ("forward", 1 + 5)])
def test_each_set_of_rows_is_fitted_once(kind, fits):
    splitter = merged(kind)
    sets = _row_sets(splitter)
    assert len(set(sets.values())) == fits
    for without, first in sets.items():
        assert (splitter.train_rows_of_all(without) == splitter.train_rows_of_all(first)).all()


def test_a_fold_picks_its_method_on_its_own_training_rows():
    assert list(judged_folds(merged("shuffle"), (2,))) == [0, 1, 3, 4]
    assert list(judged_folds(merged("forward"), (3,))) == [1, 2]
    assert not judged_folds(merged("forward"), (1,))
