"""Saved trees predict what XGBoost does, by a walk and by a sweep."""

import numpy as np
import pytest
import xgboost

from outfold_tasks.features.encoder import Encoder
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.learners.traversal import LEAF, MISSING_LEFT
from outfold_tasks.learners.xgboost.flat_trees import flatten
from outfold_tasks.learners.xgboost.tree_walking import Walker


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 5},
        {"max_depth": 7, "min_child_weight": 0},
        {"max_depth": 9, "min_child_weight": 0},
        {"max_depth": 30, "min_child_weight": 0, "max_cat_to_onehot": 1000},
        {"max_depth": 12, "min_child_weight": 0},
        {"max_cat_to_onehot": 1000, "objective": "reg:absoluteerror"},
        {
            "grow_policy": "lossguide",
            "max_leaves": 20,
            "max_depth": 0,
            "objective": "count:poisson",
        },
        {"tree_method": "exact", "gamma": 3, "objective": "binary:logistic"},
        {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.5},
        {"gamma": 1e9},
        {"monotone_constraints": "(1,0,0)"},
    ],
)
def test_saved_trees_give_xgboosts_own_predictions(params):
    rng = np.random.default_rng(0)
    features = np.column_stack(
        [rng.normal(size=1500), rng.integers(0, 90, 1500), rng.integers(0, 4, 1500)]
    )
    signal = features[:, 0] + rng.normal(size=90)[features[:, 1].astype(int)] + features[:, 2] % 2
    labels = np.digitize(signal + rng.normal(size=1500), [0, 1][: params.get("num_class", 2) - 1])
    features = np.where(rng.random(features.shape) < 0.1, np.nan, features).astype(np.float32)
    labels[np.isnan(features[:, 0])] = 0  # so that some splits set the missing values apart
    kinds = ["q"] * 3 if "tree_method" in params else ["q", "c", "c"]
    data = xgboost.DMatrix(features, labels, feature_types=kinds, enable_categorical=True)
    booster = xgboost.train(params | {"nthread": 1}, data, 9)
    walker = Walker(flatten(booster, Encoder([None] * 3)).first(7))
    swept = walker.outputs(features)
    assert swept == pytest.approx(
        booster.inplace_predict(features, iteration_range=(0, 7)), abs=2e-6
    )
    assert (
        np.concatenate([walker.outputs(row[None]) for row in features[:200]]) == swept[:200]
    ).all()


@pytest.mark.parametrize("copies", [1, 100])
def test_a_threshold_of_minus_infinity_sets_missing_values_apart(copies):
    """XGBoost writes these from version 3.4."""
    stump = SavedTrees(
        Encoder([None]),
        link="identity",
        base=np.zeros(1, np.float32),
        trees_a_round=1,
        starts=np.array([0, 3]),
        tests=np.array([MISSING_LEFT, LEAF, LEAF]),
        values=np.array([-np.inf, 1, 2]),
        sets=np.zeros((0, 1)),
    )
    features = np.tile(np.float32([np.nan, -1e30, 5]), copies)[:, None]
    assert Walker(stump).outputs(features).tolist() == [1, 2, 2] * copies
