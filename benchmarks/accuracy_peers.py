"""Print one peer's test score as JSON. Runs in the peers' own environment.

Usage: accuracy_peers.py PEER TRAIN TEST TARGET SECONDS METRIC
"""

import json
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd

from tables import score

METRICS = {
    "mae": "mean_absolute_error",
    "rmse": "root_mean_squared_error",
    "logloss": "log_loss",
    "auc": "roc_auc",
}


def autogluon(train, test, target: str, seconds: float, metric: str, **settings):
    from autogluon.tabular import TabularPredictor

    kind = "regression"
    if metric in ("logloss", "auc"):
        kind = "binary" if train[target].nunique() == 2 else "multiclass"
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(target, kind, METRICS[metric], path=folder, verbosity=0)
        predictor.fit(train, time_limit=seconds, **settings)
        if kind != "regression":
            return predictor.predict_proba(test).sort_index(axis=1).to_numpy(float)
        return predictor.predict(test).to_numpy()


def catboost(train, test, target: str, _seconds: float, metric: str):
    """Its defaults on eight folds, each stopped early on its own held-out rows, as in TabArena."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    features = pd.concat([train, test]).drop(columns=target)
    text = list(features.select_dtypes(exclude=["number", "bool"]).columns)
    features[text] = features[text].astype(object).fillna("").astype(str)
    known, new, predictions = features.iloc[: len(train)], features.iloc[len(train) :], []
    kind = CatBoostClassifier if metric in ("logloss", "auc") else CatBoostRegressor
    loss = {"loss_function": "MAE"} if metric == "mae" else {}
    for fold in range(8):
        held = np.arange(len(train)) % 8 == fold
        model = kind(cat_features=text, verbose=0, allow_writing_files=False, **loss)
        check = known[held], train[target][held]
        model.fit(known[~held], train[target][~held], eval_set=check, early_stopping_rounds=100)
        predictions.append(
            model.predict(new) if kind is CatBoostRegressor else model.predict_proba(new)
        )
    return np.mean(predictions, axis=0)


def flaml(train, test, target: str, seconds: float, metric: str):
    """For amounts. It refits its best model on all the rows."""
    from flaml import AutoML

    search = AutoML(task="regression", metric=metric, time_budget=seconds, verbose=0)
    search.fit(dataframe=train, label=target)
    return search.predict(test.drop(columns=target))


PEERS = {
    "flaml": flaml,
    "autogluon": partial(autogluon, presets="medium_quality", num_bag_folds=0),
    "autogluon-bagged": partial(autogluon, presets="medium_quality", num_bag_folds=5),
    "autogluon-best": partial(autogluon, presets="best_quality"),
    "catboost": catboost,
}

if __name__ == "__main__":
    peer, train_path, test_path, target, limit, metric = sys.argv[1:]
    train, test = pd.read_parquet(train_path), pd.read_parquet(test_path)
    started = time.perf_counter()
    predicted = PEERS[peer](train, test, target, float(limit), metric)
    print(
        json.dumps(
            {
                "score": score(metric, predicted, test[target]),
                "seconds": time.perf_counter() - started,
            }
        )
    )
