"""Extra trees. Grown to a few rows a leaf, they find a row's near copies, as boosting does not."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

if TYPE_CHECKING:
    from outfold_tasks.learners.forest.fitting import SavedForest

DEFAULTS: Params = {"leaf_rows": 2, "features": 0.5}


class Forest(Learner):
    libraries = ("numpy", "numba")
    patience = 30
    max_rounds = 60
    predict_cost = 0.25
    first_checkpoint = 10

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.forest.fitting import ForestFit  # imports numba

        return ForestFit(DEFAULTS | model.params, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        return Loaded(partial(self.trimmed(saved, rounds).outputs, rounds))

    def trimmed(self, saved: Packed, rounds: int) -> "SavedForest":
        from outfold_tasks.learners.forest.fitting import SavedForest

        forest = unpack(SavedForest, saved)
        return replace(forest, trees=forest.trees[:rounds])

    def check(self, model: ModelSpec, trial: Fold) -> None:
        for name, value in model.params.items():
            if name not in DEFAULTS:
                raise InputError(f"A forest has no parameter {name!r}. {suggest(name, DEFAULTS)}")
            share = name == "features"
            if not isinstance(value, int | float) or not (0 < value <= 1 if share else value >= 1):
                remedy = "a share, above 0 and at most 1" if share else "1 or more"
                raise InputError(f"A forest's {name} cannot be {value!r}. Give {remedy}.")


FOREST = Forest()
