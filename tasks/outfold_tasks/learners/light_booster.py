"""Driving LightGBM, a round at a time."""

import io
import re
import zlib
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial

import lightgbm
import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.encoder import Encoder, fit_encoder
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.model import Model, Params
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

# Left to itself, it times two ways of building histograms, and the choice changes the sums.
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True}


@dataclass(frozen=True)
class SavedLight:
    booster: Array  # LightGBM's own text, compressed
    encoder: Encoder


class LightBoosting:
    def __init__(self, model: Model, fold: Fold, held_out: Array, seed: int) -> None:
        self._objective, labels = fold.objective, fold.objective.labels
        self._encoder, features, native = fit_encoder(fold, model.categories)
        self._held_out = self._encoder.encode(held_out)
        params: Params = {"seed": seed % 2**31, "verbosity": -1, "feature_pre_filter": False}
        params |= model.params | REPEATABLE
        if model.loss:
            params |= {"objective": "none", "num_class": labels[0].size}
            labels = np.zeros(len(labels))
        data = lightgbm.Dataset(
            features,
            labels,
            weight=fold.objective.weights,
            categorical_feature=native,
            params=params,
        )
        self._booster = lightgbm.Booster(params, data)
        self._idle = not any(map(data.feature_num_bin, range(features.shape[1])))

    def advance(self) -> None:
        if not self._objective.loss:
            self._booster.update()
        elif not self._idle:  # with nothing to split on, it refuses a loss of ours
            self._booster.update(fobj=lambda outputs, _: self._objective.derivatives(outputs))

    def checkpoint(self) -> Array:
        if not len(self._held_out):
            return np.zeros((0, *self._objective.shape), np.float32)
        return np.asarray(self._booster.predict(self._held_out, num_threads=1))

    def save(self, checkpoints: list[int]) -> SavedLight:
        text = self._booster.model_to_string().encode()
        return SavedLight(np.frombuffer(zlib.compress(text, 1), np.uint8), self._encoder)


def load(packed: Packed, rounds: int) -> Callable[[Array], Array]:
    saved = unpack(SavedLight, packed)
    booster = lightgbm.Booster(model_str=zlib.decompress(saved.booster.data).decode())
    predict = partial(booster.predict, num_iteration=rounds, num_threads=1)
    return lambda features: np.asarray(predict(saved.encoder.encode(features)))


def try_a_round(model: Model, fold: Fold) -> None:
    """It only prints a warning for a misspelt parameter."""
    try:
        with redirect_stdout(io.StringIO()) as printed:
            trial = replace(model, params=model.params | {"verbosity": 0})
            LightBoosting(trial, fold, fold.features(), seed=0).advance()
    except (lightgbm.basic.LightGBMError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split(" at /")[0].split()).rstrip(".")
        raise InputError(f"LightGBM refuses a parameter: {cause}. Correct the job file.") from None
    if unknown := re.search(r"Unknown parameter: (\S+)", printed.getvalue()):
        raise InputError(f"LightGBM has no parameter {unknown[1]!r}. Correct the job file.")
