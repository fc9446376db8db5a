import numpy as np

from outfold_tasks.features import categories
from outfold_tasks.model_spec import ModelSpec
from small_folds import dataset, whole_fold


def test_target_encoding_never_shows_a_row_its_own_target():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(0, 300, (1200, 1)), rng.normal(size=1200)
    fold = whole_fold(dataset(codes, noise, [300]), ModelSpec(loss="fair"))
    encoded, tables = categories.fit_encoding(fold, "target")
    assert abs(np.corrcoef(encoded[:, 0], noise)[0, 1]) < 0.1
    assert np.corrcoef(categories.Lookup(tables).encoded(fold.features())[:, 0], noise)[0, 1] > 0.4


def test_target_encoding_is_a_weighted_mean_shrunk_by_ten_rows():
    codes, target = np.repeat([[0], [1]], 10, axis=0), np.array([4.0, 0] * 5 + [-3] * 10)
    weights = np.array([1.5, 0.5] * 5 + [1] * 10)
    fold = whole_fold(dataset(codes, target, [2], weights), ModelSpec())
    assert categories.fit_encoding(fold, "target")[1][0].tolist() == [1.5, -1.5, 0]


def test_rare_levels_of_a_large_category_become_missing():
    codes = np.array([0.0] * 5 + [1] * 4 + [2] * 9 + [np.nan])
    np.testing.assert_array_equal(categories.common_levels(codes, 30)[:4], [0, np.nan, 1, np.nan])
    np.testing.assert_array_equal(categories.common_levels(codes, 3), [0, 1, 2, np.nan])
