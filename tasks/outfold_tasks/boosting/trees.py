"""The XGBoost learner."""

import json
import re
import warnings
from typing import Any

import numpy as np
import xgboost

from outfold_tasks.boosting.encoding import Rows, encode, fit_encoding
from outfold_tasks.boosting.losses import derivatives
from outfold_tasks.boosting.model import Model
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.values import Array, Bundle

# Quantising a fold costs as much as dozens of rounds, so a process keeps its recent matrices.
KEPT_CELLS = 250_000_000
_matrices: dict[tuple[object, ...], tuple[xgboost.DMatrix, Bundle]] = {}


class Trees:
    patience = 20
    most_rounds = 20_000

    def __init__(self, model: Model, rows: Rows, held_out: Array, seed: int) -> None:
        self._loss, self._rows, self._rounds = model.loss, rows, 0
        self._matrix, self._tables = _quantised(rows, model)
        self._matrix.set_label(rows.target)
        params = {"seed": seed % 2**31} | model.params | {"nthread": 1}
        if model.loss:
            params["base_score"] = 0.0
        self._held_out, self._watched = encode(held_out, self._tables), []
        if not model.rounds:
            # XGBoost keeps its predictions for a matrix, and at a checkpoint adds only the new trees.
            kinds = self._matrix.feature_types
            self._watched = [
                xgboost.DMatrix(
                    self._held_out, feature_types=kinds, enable_categorical=True, nthread=1
                )
            ]
        self._booster = xgboost.Booster(params, [self._matrix, *self._watched])

    def advance(self) -> None:
        if self._loss:
            fitted = self._booster.predict(
                self._matrix, output_margin=True, training=True, validate_features=False
            )
            gradient, hessian = derivatives(
                self._loss, fitted - self._rows.target, self._rows.weights
            )
            self._booster.boost(self._matrix, self._rounds, grad=gradient, hess=hessian)
        else:
            self._booster.update(self._matrix, self._rounds)
        self._rounds += 1

    def checkpoint(self) -> Array:
        if self._watched:
            return self._booster.predict(self._watched[0], validate_features=False)
        if not len(self._held_out):
            return np.zeros(0, np.float32)
        return np.asarray(self._booster.inplace_predict(self._held_out))

    def save(self) -> Bundle:
        importance = np.zeros(len(self._rows.levels))
        for name, gain in self._booster.get_score(importance_type="total_gain").items():
            importance[int(name.removeprefix("f"))] = gain
        booster = np.frombuffer(self._booster.save_raw("ubj"), np.uint8)
        return self._tables | {"booster": booster, "importance": importance}

    @staticmethod
    def predict(saved: Bundle, rounds: int, features: Array) -> Array:
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(saved["booster"]))
        booster.set_param({"nthread": 1})
        return np.asarray(
            booster.inplace_predict(encode(features, saved), iteration_range=(0, rounds))
        )


def _quantised(rows: Rows, model: Model) -> tuple[xgboost.DMatrix, Bundle]:
    bins = model.params.get("max_bin", 256)
    sketched = model.params.get("tree_method", "hist") in ("hist", "auto")
    by_target = model.categories == "target" and any(rows.levels)
    key = (*rows.key, model.categories, bins, sketched, by_target and hash(rows.target.tobytes()))
    if key not in _matrices:
        features, tables = fit_encoding(rows, model.categories)
        native = model.categories == "native"
        options: dict[str, Any] = {
            "weight": rows.weights,
            "feature_types": ["c" if levels > 2 and native else "q" for levels in rows.levels],
            "enable_categorical": True,
            "nthread": 1,
        }
        if sketched:
            _matrices[key] = xgboost.QuantileDMatrix(features, max_bin=bins, **options), tables
        else:
            _matrices[key] = xgboost.DMatrix(features, **options), tables
    found = _matrices[key] = _matrices.pop(key)
    room = min(20, max(1, KEPT_CELLS // (len(rows.index) * len(rows.levels))))
    for old in list(_matrices)[:-room]:
        del _matrices[old]
    return found


def check_params(model: Model, columns: int, extremes: Array) -> None:
    """Train one round on two rows, because XGBoost only warns about a parameter it does not know."""
    if fixed := model.params.keys() & {"nthread", "n_jobs", "device"}:
        raise InputError(f"Remove {min(fixed)!r}: a step uses one core. --jobs sets how many run.")
    if counted := model.params.keys() & {"n_estimators", "num_boost_round"}:
        raise InputError(f"Replace {min(counted)!r} with `rounds`, beside `params`.")
    if model.params.get("booster", "gbtree") != "gbtree":
        raise InputError("Remove 'booster': only XGBoost's gbtree is supported.")
    matrix = xgboost.DMatrix(np.zeros((2, columns)), extremes, nthread=1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            params = model.params | {"nthread": 1, "verbosity": 1, "validate_parameters": True}
            booster = xgboost.train(params, matrix, 1)
        except (xgboost.core.XGBoostError, ValueError, TypeError) as error:
            cause = re.sub(r"^\[.*?\] \S+ ", "", str(error).split("Stack trace")[0])
            raise InputError(
                f"XGBoost refuses a parameter: {' '.join(cause.split())}. Correct the job file."
            ) from None
    for warning in caught:
        if unused := re.search(r'Parameters: \{ "(.*?)"', str(warning.message)):
            known = re.findall(r'"(\w+)": "', json.dumps(json.loads(booster.save_config())))
            raise InputError(
                f"XGBoost has no use for the parameter {unused[1]!r}. {suggest(unused[1], known)}"
            )
