"""Extra trees. Grown to a few rows a leaf, they find a row's near copies, as boosting does not."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded
from outfold_tasks.learners.ranges import Between, Ranges
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

if TYPE_CHECKING:
    from outfold_tasks.learners.forest.fitting import SavedForest

PARAMETERS = Ranges("forest", {"leaf_rows": Between(2, 1, 1e9), "features": Between(0.5, 0, 1)})


class Forest(Learner):
    libraries = ("numpy", "numba")
    patience = 30
    max_rounds = 60
    first_checkpoint = 10

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.forest.fitting import ForestFit  # imports numba

        return ForestFit(PARAMETERS.with_defaults(model.params), fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        return Loaded(partial(self.trimmed(saved, rounds).outputs, rounds))

    def trimmed(self, saved: Packed, rounds: int) -> "SavedForest":
        from outfold_tasks.learners.forest.fitting import SavedForest

        forest = unpack(SavedForest, saved)
        return replace(forest, trees=forest.trees[:rounds])

    def check(self, model: ModelSpec, trial: Fold) -> None:
        PARAMETERS.check(model.params)


FOREST = Forest()
