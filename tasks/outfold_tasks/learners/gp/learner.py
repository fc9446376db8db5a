"""The `gp` learner. It follows smooth relations from few rows, and errs unlike trees and networks."""

from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array


class GaussianProcess(Learner):
    libraries = ("numpy", "numba")
    patience, max_rounds = 0, 1
    slow_import = "outfold_tasks.learners.gp.fitting"
    remembers = "the features of its training rows, as means of three similar rows"

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.gp.fitting import ProcessFit  # imports numba

        return ProcessFit(fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners.gp.fitting import SavedProcess

        return Loaded(unpack(SavedProcess, saved).outputs)

    def check(self, model: ModelSpec, trial: Fold) -> None:
        if model.params or model.rounds:
            raise InputError("A gp learns its own settings. Remove its `params` and `rounds`.")


GP = GaussianProcess()
