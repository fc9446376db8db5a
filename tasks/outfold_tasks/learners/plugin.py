"""A learner from a user's file: a class with `fit` and `predict`, as docs/learners.md describes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from outfold_tasks import plugins
from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded, plain_objective
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array


@dataclass(frozen=True)
class SavedPlugin:
    arrays: dict[str, Array]
    shape: list[int]  # of one row's prediction


def is_learner(value: object) -> bool:
    return isinstance(value, type) and all(hasattr(value, name) for name in ("fit", "predict"))


class PluginLearner(Learner):
    patience, max_rounds = 0, 1

    def __init__(self, name: str, digest: str) -> None:
        self.name, self._digest = name, digest

    @property
    def needs(self) -> str:
        return self._digest

    def require(self) -> None:
        if self._digest not in plugins.LOADED:
            raise InputError(
                f"The learner {self.name} comes from a plug-in, and a model holds no code. "
                "Name the file that it was trained with, unchanged, with --plugin."
            )

    def instance(self) -> Any:
        return getattr(plugins.LOADED[self._digest], self.name)()

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        return PluginFit(self, model, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        return Loaded(partial(self.outputs, unpack(SavedPlugin, saved)))

    def outputs(self, saved: SavedPlugin, features: Array) -> Array:
        wanted = len(features), *saved.shape
        if not len(features):
            return np.zeros(wanted)
        outputs = np.asarray(self.instance().predict(saved.arrays, features.copy()), float)
        if outputs.shape != wanted or not np.isfinite(outputs).all():
            fault = "NaN or infinity" if outputs.shape == wanted else f"the shape {outputs.shape}"
            raise ValueError(
                f"predict must give finite numbers in the shape {wanted}, and gave {fault}"
            )
        return outputs

    def completed(self, model: ModelSpec, metric: Metric) -> ModelSpec:
        if model.loss or model.rounds:
            raise InputError(
                f"{self.name} has no use for `loss` or `rounds`. Put its settings in `params`."
            )
        return replace(model, rounds=1)

    def objective(self, model: ModelSpec, metric: Metric, observed: Observed) -> Objective:
        return plain_objective(model, metric, observed)

    def check(self, model: ModelSpec, trial: Fold) -> None:
        """A second fit, on other targets, shows whether `predict` reads state that was not saved."""
        features, objective = trial.features(), trial.objective
        other = replace(trial, objective=replace(objective, labels=objective.labels[::-1]))
        first, second = (
            self.start(model, trial, features, 0),
            self.start(model, other, features[:1], 0),
        )
        try:
            first.advance()
            before = first.checkpoint()
            second.advance()
            second.checkpoint()
            if not np.allclose(before, first.checkpoint(), rtol=1e-4, atol=0):
                raise ValueError("predict must read only the row and the arrays that fit returned")
        except Exception as error:
            raise InputError(
                f"The learner {self.name} fails on {len(trial.index)} of the rows: "
                f"{type(error).__name__}: {str(error).rstrip('.')}. Correct its file."
            ) from None


class PluginFit:
    def __init__(
        self, learner: PluginLearner, model: ModelSpec, fold: Fold, held_out: Array, seed: int
    ) -> None:
        self._learner, self._fold, self._held_out = learner, fold, held_out
        self._settings = {"levels": fold.levels, "params": model.params, "seed": seed % 2**31}

    def advance(self) -> None:
        fold, target = self._fold, self._fold.objective.labels
        fitted = self._learner.instance().fit(
            fold.features(), target.copy(), fold.weights.copy(), **self._settings
        )
        arrays = {str(name): np.asarray(values) for name, values in dict(fitted).items()}
        if any(values.dtype.kind not in "biuf" for values in arrays.values()):
            raise TypeError("fit must give a dict of arrays of numbers")
        self._saved = SavedPlugin(arrays, list(fold.objective.shape))

    def checkpoint(self) -> Array:
        return self._learner.outputs(self._saved, self._held_out)

    def save(self, checkpoints: list[int]) -> SavedPlugin:
        return self._saved
