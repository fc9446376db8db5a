"""Driving CatBoost. It cannot train a round at a time, so it trains ahead, in ever longer stretches."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import catboost
import numpy as np
import pandas as pd

from outfold_tasks import progress
from outfold_tasks.errors import InputError
from outfold_tasks.features.categories import slots
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.model import Model
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

FIRST_STRETCH = 100
RATE = 0.08  # its own default depends on the number of rounds, which a pilot does not know
QUIET = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}


@dataclass(frozen=True)
class SavedCat:
    booster: Array  # the bytes of CatBoost's own format
    levels: list[int]
    loss: str


class CatBoosting:
    def __init__(self, model: Model, fold: Fold, held_out: Array, seed: int) -> None:
        self._levels = fold.levels
        self._loss = model.params["loss_function"]
        self._fixed = model.rounds
        self._params = model.params | QUIET
        if not {"random_seed", "random_state"} & model.params.keys():
            self._params["random_seed"] = seed % 2**31
        if not {"learning_rate", "eta"} & model.params.keys():
            self._params["learning_rate"] = RATE
        objective, self._held_out = fold.objective, held_out
        self._shape = objective.shape
        self._data = _pool(fold.features(), fold.levels, objective.labels, objective.weights)
        self._booster: catboost.CatBoost | None = None
        self._rounds = self._trained = 0
        self._stopped: Exception | None = None

    def advance(self) -> None:
        self._rounds += 1
        if self._rounds > self._trained:
            stretch = self._fixed or max(FIRST_STRETCH, self._trained // 2)
            booster = catboost.CatBoost(self._params | {"iterations": stretch})
            booster.fit(self._data, init_model=self._booster, callbacks=[self])
            if self._stopped:
                raise self._stopped
            self._booster, self._trained = booster, self._trained + stretch

    def after_iteration(self, _info: object) -> bool:
        """CatBoost calls this, and would turn an error in it into one of its own."""
        try:
            progress.report(f"round {self._rounds}")
        except Exception as error:
            self._stopped = error
        return not self._stopped

    def checkpoint(self) -> Array:
        if not len(self._held_out):
            return np.zeros((0, *self._shape), np.float32)
        return _outputs(
            self._booster, self._loss, self._rounds, _pool(self._held_out, self._levels)
        )

    def save(self, checkpoints: list[int]) -> SavedCat:
        assert self._booster
        details = self._booster.get_metadata()
        for key in {"model_guid", "train_finish_time", "training"} & set(details.keys()):
            del details[key]  # they differ from run to run
        with tempfile.TemporaryDirectory() as folder:
            self._booster.save_model(path := str(Path(folder, "model")))
            return SavedCat(np.fromfile(path, np.uint8), self._levels, self._loss)


def load(packed: Packed, rounds: int) -> Callable[[Array], Array]:
    saved = unpack(SavedCat, packed)
    booster = catboost.CatBoost().load_model(blob=saved.booster.tobytes())
    return lambda features: _outputs(booster, saved.loss, rounds, _pool(features, saved.levels))


def try_a_round(model: Model, fold: Fold) -> None:
    try:
        CatBoosting(replace(model, rounds=1), fold, fold.features(), seed=0).advance()
    except (catboost.CatBoostError, TypeError) as error:
        cause = re.sub(r"\S+\.(cpp|h):\d+: ", "", " ".join(str(error).split())).rstrip(".")
        if "features are either constant" not in cause:  # that is for want of rows in the trial
            raise InputError(
                f"CatBoost refuses a parameter: {cause}. Correct the job file."
            ) from None


def _pool(
    features: Array, levels: list[int], labels: Array | None = None, weights: Array | None = None
) -> catboost.Pool:
    """It takes categories only as whole numbers, and so from a table with a type for each column."""
    columns = (slots(own, n) if n else own for own, n in zip(features.T, levels, strict=True))
    categories = [at for at, count in enumerate(levels) if count]
    frame = pd.DataFrame(dict(enumerate(columns)))
    return catboost.Pool(frame, labels, cat_features=categories, weight=weights, thread_count=1)


def _outputs(booster: catboost.CatBoost, loss: str, rounds: int, rows: catboost.Pool) -> Array:
    kind = "RawFormulaVal"
    if loss.startswith(("Logloss", "CrossEntropy", "MultiClass")):
        kind = "Probability"
    elif loss.startswith(("Poisson", "Tweedie")):
        kind = "Exponent"
    outputs = booster.predict(rows, prediction_type=kind, ntree_end=rounds, thread_count=1)
    return np.asarray(outputs[:, 1] if outputs.shape[1:] == (2,) else outputs)
