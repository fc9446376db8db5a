"""Training LightGBM a round at a time, and predicting with what was saved."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import lightgbm
import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.encoder import Encoder, fit_encoder
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.lightgbm.parameters import normalised
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array


@dataclass(frozen=True)
class SavedLightGbm:
    booster: Array  # LightGBM's own text, compressed
    encoder: Encoder
    # By round. A round that finds no split adds no tree, so the two counts can differ.
    iterations: dict[str, int] = field(default_factory=dict)
    one_vs_all: bool = False  # its probabilities must be scaled to add up to 1


class LightGbmFit:
    def __init__(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> None:
        self._objective, labels = fold.objective, fold.objective.labels
        self._encoder, features, native = fit_encoder(fold, model.categories)
        self._held_out = self._encoder.encode(held_out)
        given = normalised(model.params)
        params: Params = {"seed": seed % 2**31, "feature_pre_filter": False, "deterministic": True}
        # Left to itself, it times two ways of building histograms, and the choice changes the sums.
        params["force_col_wise"] = not given.get("force_row_wise")
        if model.loss:
            params |= {"objective": "none", "num_class": labels[0].size}
            labels = np.zeros(len(labels))
        params |= given | {"num_threads": 1, "verbosity": -1}
        data = lightgbm.Dataset(
            features,
            labels,
            weight=fold.objective.weights,
            categorical_feature=native,
            params=params,
        )
        self._booster = lightgbm.Booster(params, data)
        self._can_split = any(map(data.feature_num_bin, range(features.shape[1])))
        self._one_vs_all = params["objective"] == "multiclassova"
        self._iterations = [0]  # after each round

    def advance(self) -> None:
        if not self._objective.loss:
            self._booster.update()
        elif self._can_split:  # with nothing to split on, it refuses a loss of ours
            self._booster.update(fobj=lambda outputs, _: self._objective.derivatives(outputs))
        self._iterations.append(self._booster.current_iteration())

    def checkpoint(self) -> Array:
        if not len(self._held_out):
            return np.zeros((0, *self._objective.shape), np.float32)
        return _outputs(self._booster, self._iterations[-1], self._one_vs_all, self._held_out)

    def save(self, checkpoints: list[int]) -> SavedLightGbm:
        text = zlib.compress(self._booster.model_to_string().encode(), 1)
        iterations = {str(rounds): self._iterations[rounds] for rounds in checkpoints}
        return SavedLightGbm(
            np.frombuffer(text, np.uint8), self._encoder, iterations, self._one_vs_all
        )


def load(packed: Packed, rounds: int) -> Callable[[Array], Array]:
    saved = unpack(SavedLightGbm, packed)
    booster = lightgbm.Booster(model_str=zlib.decompress(saved.booster.data).decode())
    iterations = saved.iterations.get(str(rounds), rounds)
    return lambda rows: _outputs(booster, iterations, saved.one_vs_all, saved.encoder.encode(rows))


def try_a_round(model: ModelSpec, fold: Fold) -> None:
    try:
        LightGbmFit(model, fold, fold.features(), seed=0).advance()
    except (lightgbm.basic.LightGBMError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split(" at /")[0].split()).rstrip(".")
        raise InputError(f"LightGBM refuses a parameter: {cause}. Correct the job file.") from None


def _outputs(booster: lightgbm.Booster, iterations: int, one_vs_all: bool, rows: Array) -> Array:
    outputs = np.asarray(booster.predict(rows, num_iteration=iterations, num_threads=1))
    return outputs / outputs.sum(1, keepdims=True) if one_vs_all else outputs
