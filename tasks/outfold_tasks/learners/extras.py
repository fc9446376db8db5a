"""LightGBM and CatBoost: optional, and used only where a job names them."""

from dataclasses import replace
from typing import ClassVar

from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded, plain_objective
from outfold_tasks.learners.model import Model
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.records import Packed
from outfold_tasks.values import Array
from outfold_tasks.versions import installed

CORES = {"num_threads", "num_thread", "n_jobs", "nthread", "thread_count", "device", "task_type"}
ROUNDS = {"n_estimators", "num_iterations", "num_boost_round", "num_trees", "iterations"}
ROUNDS |= {"early_stopping_rounds", "early_stopping_round"}
# CatBoost's loss for a metric, with a place for its parameter.
LOSS_FUNCTIONS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "rmsle": "RMSE",
    "quantile": "Quantile:alpha={}",
    "poisson": "Poisson",
    "gamma": "Tweedie:variance_power=1.99",
    "tweedie": "Tweedie:variance_power={}",
}


class Extra(Learner):
    library: ClassVar[str]
    own_loss: ClassVar[str]  # the parameter by which a user names one of the library's
    most_rounds = 20_000
    predict_cost = 0.25

    @property
    def needs(self) -> str:
        return f"{self.library} {installed(self.library)}"

    def require(self) -> None:
        if not installed(self.library):
            raise InputError(
                f"The learner {self.library} is not installed. Install it with: pip install {self.library}"
            )

    def objective(self, model: Model, metric: Metric, observed: Observed) -> Objective:
        if model.loss:
            return super().objective(model, metric, observed)
        return plain_objective(model, metric, observed)

    def completed(self, model: Model, metric: Metric) -> Model:
        if self.own_loss not in model.params:
            return super().completed(model, metric)
        if model.loss:
            raise InputError(f"A model has both `loss` and `params.{self.own_loss}`. Keep one.")
        return model

    def wants_raw_target(self, model: Model) -> bool:
        return not model.loss

    def check(self, model: Model, trial: Fold) -> None:
        if fixed := model.params.keys() & CORES:
            raise InputError(
                f"Remove {min(fixed)!r}: a step uses one core. --jobs sets how many run."
            )
        if counted := model.params.keys() & ROUNDS:
            raise InputError(
                f"Remove {min(counted)!r}. Give `rounds` beside `params`, or leave that out to stop early."
            )


class LightGbm(Extra):
    library, own_loss = "lightgbm", "objective"
    libraries = ("numpy", "lightgbm")
    patience = 30

    def start(self, model: Model, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.light_booster import LightBoosting

        return LightBoosting(model, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners import light_booster

        return Loaded(light_booster.load(saved, rounds))

    def check(self, model: Model, trial: Fold) -> None:
        from outfold_tasks.learners import light_booster

        super().check(model, trial)
        if "dart" in (model.params.get(name) for name in ("boosting", "boosting_type", "boost")):
            raise InputError(
                "Remove 'dart': it reweighs earlier trees, so the rounds that were scored would not be "
                "those that predict."
            )
        light_booster.try_a_round(model, trial)


class CatBoost(Extra):
    library, own_loss = "catboost", "loss_function"
    libraries = ("numpy", "catboost")
    patience = 50
    first_checkpoint = 20

    def start(self, model: Model, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.cat_booster import CatBoosting

        return CatBoosting(model, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners import cat_booster

        return Loaded(cat_booster.load(saved, rounds))

    def completed(self, model: Model, metric: Metric) -> Model:
        """It has only its own losses. Where they are free of units, it gets a standardised target."""
        if model.loss:
            raise InputError(
                "CatBoost has its own losses. Replace `loss` with `params.loss_function`."
            )
        if self.own_loss in model.params:
            return model
        name = "MultiClass" if metric.shape else "Logloss"
        if not metric.classifies:
            name = LOSS_FUNCTIONS.get(metric.spec.name, "RMSE").format(metric.spec.parameter)
        classes = {"classes_count": metric.spec.classes} if metric.shape else {}
        loss = None if metric.has_intercept else metric.losses[0]
        return replace(model, loss=loss, params=model.params | {self.own_loss: name} | classes)

    def check(self, model: Model, trial: Fold) -> None:
        from outfold_tasks.learners import cat_booster

        super().check(model, trial)
        cat_booster.try_a_round(model, trial)


LIGHTGBM, CATBOOST = LightGbm(), CatBoost()
