"""The CatBoost learner: its objectives and checks. booster.py imports the library."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners import library
from outfold_tasks.learners.base import Fit, Loaded, plain_objective
from outfold_tasks.learners.library import LibraryObjective, OptionalLearner
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.records import Packed
from outfold_tasks.values import Array

# CatBoost knows further aliases, and itself refuses two names for one parameter.
ALIASES = {"objective": "loss_function", "eta": "learning_rate", "random_state": "random_seed"}
REFUSED = {
    library.ONE_CORE: {"thread_count", "task_type", "devices"},
    library.OWN_ROUNDS: {
        *("iterations", "n_estimators", "num_boost_round", "num_trees", "early_stopping_rounds"),
        *(
            "od_type",
            "od_wait",
            "od_pval",
            "use_best_model",
            "best_model_min_trees",
            "eval_fraction",
        ),
    },
    library.REWEIGHS: {
        "model_shrink_rate",
        "langevin",
        "diffusion_temperature",
        "posterior_sampling",
    },
    library.BY_POSITION: {
        *("cat_features", "text_features", "embedding_features", "ignored_features"),
        *("feature_weights", "first_feature_use_penalties", "per_object_feature_penalties"),
        *("per_float_feature_quantization", "per_feature_ctr"),
    },
    "Outfold reads the classes from the target.": {"class_names", "target_border"},
    "the model could not predict.": {"final_ctr_computation_mode"},
    "a step has no files of its own.": {"save_snapshot", "input_borders", "output_borders"},
}
# For the metrics that it has no loss of its own for.
NEAREST_LOSSES = {
    "mae": "MAE",
    "rmsle": "RMSE",
    "gamma": "Tweedie:variance_power=1.99",
    "quantile": "Quantile",
}
MAX_LABEL = 100  # under a log link


class CatBoost(OptionalLearner):
    title = "CatBoost"
    libraries = ("numpy", "catboost")
    objectives: ClassVar = {
        "RMSE": LibraryObjective(metric="rmse"),
        **dict.fromkeys(("MAE", "MAPE", "Huber", "Lq", "LogCosh", "Expectile"), LibraryObjective()),
        "RMSEWithUncertainty": LibraryObjective("mean-and-spread"),
        "Quantile": LibraryObjective("identity", "quantile", "alpha", 0.5),
        "LogLinQuantile": LibraryObjective("log", "quantile", "alpha", 0.5),
        "Poisson": LibraryObjective("log", "poisson"),
        "Tweedie": LibraryObjective("log", "tweedie", "variance_power", 1.5),
        "Logloss": LibraryObjective("logit", "logloss"),
        "Focal": LibraryObjective("logit", "logloss"),
        "CrossEntropy": LibraryObjective("logit"),
        "MultiClass": LibraryObjective("softmax", "logloss"),
        "MultiClassOneVsAll": LibraryObjective("one-vs-all", "logloss"),
    }
    patience = 50
    first_checkpoint = 20

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.catboost.booster import CatBoostFit

        params = library.main_names(model.params, ALIASES)
        return CatBoostFit(params, model.rounds, self._link(model), fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners.catboost import booster

        return Loaded(booster.load(saved, rounds))

    def named_objective(self, params: Params) -> tuple[str | None, Params]:
        """CatBoost writes both as one string, such as Quantile:alpha=0.9;delta=0."""
        if (loss := library.main_names(params, ALIASES).get("loss_function")) is None:
            return None, {}
        name, _, arguments = str(loss).partition(":")
        return name, dict(pair.partition("=")[::2] for pair in arguments.split(";") if pair)

    def completed(self, model: ModelSpec, metric: Metric) -> ModelSpec:
        """It has only its own losses. Where they are free of units, it gets a standardised target."""
        if model.loss:
            others = {key: value for key, value in model.params.items() if key != "loss_function"}
            if self.completed(replace(model, loss=None, params=others), metric) == model:
                return model  # an earlier result's settings
            raise InputError(
                "CatBoost has its own losses. Replace `loss` with `params.loss_function`."
            )
        params = library.main_names(model.params, ALIASES)
        if "loss_function" not in params:
            params["loss_function"] = (
                self.usual_objective(metric) or NEAREST_LOSSES[metric.spec.name]
            )
            model = replace(model, loss=None if metric.has_intercept else metric.losses[0])
        name, arguments = self.named_objective(params)
        assert name
        if metric.classifies and name.startswith("MultiClass"):  # which serves two classes too
            params.setdefault("classes_count", metric.spec.classes)
        elif arguments := self.objective_defaults(name, metric) | arguments:
            listed = ";".join(f"{key}={value}" for key, value in arguments.items())
            params["loss_function"] = f"{name}:{listed}"
        return replace(model, params=params)

    def objective(self, model: ModelSpec, metric: Metric, observed: Observed) -> Objective:
        if model.loss:
            return super().objective(model, metric, observed)
        plain = plain_objective(model, metric, observed)
        if self._link(model) != "log":
            return plain
        # It starts from a prediction of 1, and diverges on labels in the hundreds.
        weighted = np.abs(plain.labels if plain.weights is None else plain.labels * plain.weights)
        scale = float(max(weighted.mean(), weighted.max() / MAX_LABEL)) or metric.spec.floor or 1
        transform = replace(plain.decoder.transform, scale=scale)
        return plain_objective(model, metric, observed, transform)

    def wants_raw_target(self, model: ModelSpec) -> bool:
        return not model.loss

    def check(self, model: ModelSpec, trial: Fold) -> None:
        from outfold_tasks.learners.catboost import booster

        library.refuse(model.params, ALIASES, REFUSED)
        with booster.refusing():
            self.start(replace(model, rounds=1), trial, trial.features(), seed=0).advance()

    def _link(self, model: ModelSpec) -> str:
        return self.objectives[str(self.named_objective(model.params)[0])].link


CATBOOST = CatBoost()
