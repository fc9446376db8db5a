"""Training XGBoost a round at a time."""

import json
import re
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import xgboost

from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.encoder import Encoder, fit_encoder
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.library import main_names
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.learners.xgboost.flat_trees import flatten
from outfold_tasks.learners.xgboost.parameters import ALIASES
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.recent import Recent
from outfold_tasks.values import Array

NAME = re.compile(r'"(\w+)": "')  # of a parameter, in XGBoost's configuration
# Quantising a fold costs as much as dozens of rounds, so a process keeps its recent matrices.
KEPT_CELLS = 250_000_000
_matrices: Recent[tuple[xgboost.DMatrix, Encoder]] = Recent()


class XgBoostFit:
    def __init__(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> None:
        self._objective, self._rounds = fold.objective, 0
        self._matrix, self._encoder = _quantised(fold, model)
        self._matrix.set_label(fold.objective.labels)
        params = {"seed": seed % 2**31} | main_names(model.params, ALIASES) | {"nthread": 1}
        if fold.objective.loss:
            params["base_score"] = 0.0
            if params.pop("objective", None) == "reg:quantileerror":  # a loss of ours replaces it
                params.pop("quantile_alpha", None)
        self._held_out, self._watched = self._encoder.encode(held_out), []
        if not model.rounds:
            # XGBoost keeps its predictions for a matrix, and at a checkpoint adds only the new trees.
            shape = len(held_out), *fold.objective.labels.shape[1:]
            watched = xgboost.DMatrix(
                self._held_out,
                np.zeros(shape),  # only their shape is read
                feature_types=self._matrix.feature_types,
                enable_categorical=True,
                nthread=1,
            )
            self._watched = [watched]
        self.booster = xgboost.Booster(params, [self._matrix, *self._watched])

    def advance(self) -> None:
        if self._objective.loss:
            fitted = self.booster.predict(
                self._matrix, output_margin=True, training=True, validate_features=False
            )
            gradient, hessian = self._objective.derivatives(fitted)
            self.booster.boost(self._matrix, self._rounds, grad=gradient, hess=hessian)
        else:
            self.booster.update(self._matrix, self._rounds)
        self._rounds += 1

    def checkpoint(self) -> Array:
        if self._watched:
            return self.booster.predict(self._watched[0], validate_features=False)
        if not len(self._held_out):
            return np.zeros((0, *self._objective.shape), np.float32)
        return np.asarray(self.booster.inplace_predict(self._held_out))

    def save(self, checkpoints: list[int]) -> SavedTrees:
        return flatten(self.booster, self._encoder).first(max(checkpoints))


def try_a_round(model: ModelSpec, fold: Fold) -> None:
    """XGBoost finds some faults only when it trains, and only warns of a misspelt parameter."""
    trial = replace(model, params=model.params | {"verbosity": 1, "validate_parameters": True})
    with warnings.catch_warnings(record=True) as caught, xgboost.config_context():
        warnings.simplefilter("always")
        try:
            fit = XgBoostFit(trial, fold, fold.features(), seed=0)
            fit.advance()
            fit.checkpoint()
        except (xgboost.core.XGBoostError, ValueError, TypeError) as error:
            cause = re.sub(r"^\[.*?\] \S+ ", "", str(error).split("Stack trace")[0])
            remedy = "Correct the job file."
            if "categorical" in cause:
                remedy = 'Set categories = "target" or "rank", or choose another tree_method.'
            raise InputError(
                f"XGBoost refuses a parameter: {' '.join(cause.split()).rstrip('.')}. {remedy}"
            ) from None
    for warning in caught:
        if unused := re.search(r'Parameters: \{ "(.*?)"', str(warning.message)):
            config = json.loads(fit.booster.save_config())["learner"]
            known = [
                *config["gradient_booster"]["tree_train_param"],
                *NAME.findall(json.dumps(config)),
            ]
            raise InputError(
                f"XGBoost has no use for the parameter {unused[1]!r}. {suggest(unused[1], known)}"
            )


def _quantised(fold: Fold, model: ModelSpec) -> tuple[xgboost.DMatrix, Encoder]:
    bins = model.params.get("max_bin", 256)
    sketched = model.params.get("tree_method", "hist") in ("hist", "auto")
    by_target = model.categories in ("target", "crossed") and any(fold.levels)
    labels = hash(fold.objective.labels.tobytes()) if by_target else None

    def quantise() -> tuple[xgboost.DMatrix, Encoder]:
        encoder, features, native = fit_encoder(fold, model.categories)
        kinds = ["c" if at in native else "q" for at in range(features.shape[1])]
        kind = partial(xgboost.QuantileDMatrix, max_bin=bins) if sketched else xgboost.DMatrix
        matrix = kind(
            features,
            weight=fold.objective.weights,
            feature_types=kinds,
            enable_categorical=True,
            nthread=1,
        )
        return matrix, encoder

    room = KEPT_CELLS // (len(fold.index) * len(fold.levels))
    return _matrices.get((*fold.key, model.categories, bins, sketched, labels), room, quantise)
