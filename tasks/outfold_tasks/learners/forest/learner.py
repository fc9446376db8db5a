"""Extra trees. Grown to a few rows a leaf, they find a row's near copies, as boosting does not."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Candidate, Fit, Learner, Loaded, Shape, one_of
from outfold_tasks.learners.model import Model, Params
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

if TYPE_CHECKING:
    from outfold_tasks.learners.forest.fitting import SavedForest

DEFAULTS: Params = {"leaf_rows": 2, "features": 0.5}


class Forest(Learner):
    libraries = ("numpy", "numba")
    patience = 30
    most_rounds = 60
    predict_cost = 0.25
    first_checkpoint = 10

    def start(self, model: Model, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.forest.fitting import ForestFit  # imports numba

        return ForestFit(DEFAULTS | model.params, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        return Loaded(partial(self.trimmed(saved, rounds).outputs, rounds))

    def trimmed(self, saved: Packed, rounds: int) -> "SavedForest":
        from outfold_tasks.learners.forest.fitting import SavedForest

        forest = unpack(SavedForest, saved)
        return replace(forest, trees=forest.trees[:rounds])

    def check(self, model: Model, trial: Fold) -> None:
        for name, value in model.params.items():
            if name not in DEFAULTS:
                raise InputError(f"A forest has no parameter {name!r}. {suggest(name, DEFAULTS)}")
            share = name == "features"
            if not isinstance(value, int | float) or not (0 < value <= 1 if share else value >= 1):
                remedy = "a share, above 0 and at most 1" if share else "1 or more"
                raise InputError(f"A forest's {name} cannot be {value!r}. Give {remedy}.")

    def defaults(self, shape: Shape) -> list[Candidate]:
        model = replace(self._model(shape, {}), most_rounds=30)
        if shape.entities:
            return [
                Candidate("forest", replace(model, entities=shape.entities), 1.5, on_trial=True)
            ]
        return [Candidate("forest", model, 8, on_trial=True, needs_time=True)]

    def variation(self, shape: Shape, rng: np.random.Generator) -> tuple[str, Model]:
        params = {"leaf_rows": one_of(rng, (1, 2, 4, 10)), "features": one_of(rng, (0.2, 0.5, 1.0))}
        return "forest", self._model(shape, params)

    def _model(self, shape: Shape, params: Params) -> Model:
        return shape.model("forest", shape.styles[0 if shape.robust else 2], "fair", params)


FOREST = Forest()
