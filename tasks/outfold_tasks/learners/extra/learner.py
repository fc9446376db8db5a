"""The `extra` learner. Random thresholds make boosted trees smoother, and quick on many features."""

from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded
from outfold_tasks.learners.ranges import Between, OneOf, Ranges
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

PARAMETERS = Ranges(
    "extra",
    {
        "eta": Between(0.05, 0, 1),
        "depth": Between(5, 1, 12),
        "tries": Between(64, 1, 4096),
        "leaf_rows": Between(10, 0.01, 1e9),
        "lambda": Between(1, 0.001, 1e9),
        "subsample": Between(0.8, 0.01, 1),
        "symmetric": OneOf(False, True),
    },
)


class Extra(Learner):
    libraries = ("numpy", "numba")
    patience = 40
    max_rounds = 5000
    slow_import = "outfold_tasks.learners.extra.fitting"

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.extra.fitting import ExtraFit  # imports numba

        return ExtraFit(PARAMETERS.with_defaults(model.params), fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners.xgboost.tree_walking import Walker

        return Loaded(Walker(self.trimmed(saved, rounds)).outputs)

    def trimmed(self, saved: Packed, rounds: int) -> SavedTrees:
        return unpack(SavedTrees, saved).first(rounds)

    def check(self, model: ModelSpec, trial: Fold) -> None:
        PARAMETERS.check(model.params)


EXTRA = Extra()
