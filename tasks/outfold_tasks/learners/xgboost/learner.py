"""The XGBoost learner: its checks, objectives and costs. booster.py drives the slow library."""

import json
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Candidate, Fit, Learner, Loaded, Shape, plain_objective
from outfold_tasks.learners.model import Model, Params
from outfold_tasks.learners.xgboost.flat_trees import SavedTrees
from outfold_tasks.learners.xgboost.tree_defaults import default_trees, layer_trees, random_trees
from outfold_tasks.metrics import transforms
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.records import Packed, unpack
from outfold_tasks.scaling import single_precision_scale
from outfold_tasks.values import Array

DROPOUT = {"rate_drop", "one_drop", "skip_drop", "sample_type", "normalize_type"}
# XGBoost's objectives that look at residuals alone, and its parameters in the target's units.
FREE_OF_UNITS = {
    "reg:squarederror",
    "reg:absoluteerror",
    "reg:quantileerror",
    "reg:pseudohubererror",
}
IN_UNITS = {"gamma", "min_split_loss", "alpha", "reg_alpha", "max_delta_step", "huber_slope"}
# XGBoost's objective for a metric, and the name of its parameter with that one's default.
OBJECTIVES = {
    "rmse": ("reg:squarederror", None),
    "poisson": ("count:poisson", None),
    "gamma": ("reg:gamma", None),
    "tweedie": ("reg:tweedie", ("tweedie_variance_power", 1.5)),
    "quantile": ("reg:quantileerror", ("quantile_alpha", 0.5)),
    "logloss": ("binary:logistic", None),
}
PROBABILITIES = {"binary:logistic", "reg:logistic", "multi:softprob", "reg:squarederror"}


class Trees(Learner):
    libraries = ("numpy", "xgboost")
    patience = 20
    most_rounds = 20_000
    predict_cost = 0.07

    def start(self, model: Model, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.xgboost.booster import Boosting

        return Boosting(model, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners.xgboost.tree_walking import Walker  # imports numba

        trees = unpack(SavedTrees, saved).first(rounds)
        return Loaded(Walker(trees).outputs)

    def trimmed(self, saved: Packed, rounds: int) -> SavedTrees:
        return unpack(SavedTrees, saved).first(rounds)

    def check(self, model: Model, trial: Fold) -> None:
        from outfold_tasks.learners.xgboost import booster

        if model.loss and "objective" in model.params:
            raise InputError("A model has both `loss` and `params.objective`. Keep one.")
        if fixed := model.params.keys() & {"nthread", "n_jobs", "device"}:
            raise InputError(
                f"Remove {min(fixed)!r}: a step uses one core. --jobs sets how many run."
            )
        if counted := model.params.keys() & {"n_estimators", "num_boost_round"}:
            raise InputError(f"Replace {min(counted)!r} with `rounds`, beside `params`.")
        if model.params.get("booster", "gbtree") != "gbtree":
            raise InputError("Remove 'booster': only XGBoost's gbtree is supported.")
        if model.params.get("multi_strategy", "one_output_per_tree") != "one_output_per_tree":
            raise InputError("Remove 'multi_strategy': only trees of one output are supported.")
        if dropping := model.params.keys() & DROPOUT:
            raise InputError(
                f"Remove {min(dropping)!r}: dropout reweighs earlier trees, so the rounds that were "
                "scored would not be those that predict."
            )
        booster.try_a_round(model, trial)

    def completed(self, model: Model, metric: Metric) -> Model:
        """With no loss or objective, it gets XGBoost's own objective for the metric."""
        spec, params = metric.spec, model.params
        if model.loss or spec.name == "mae":
            return model
        objective, parameter = OBJECTIVES.get(
            "logloss" if metric.classifies else spec.name, (None, None)
        )
        if not (objective or "objective" in params):
            return super().completed(model, metric)
        implied: Params = {"objective": objective}
        if metric.shape:
            implied = {"objective": "multi:softprob", "num_class": spec.classes}
        if parameter and "objective" not in params:
            implied[parameter[0]] = spec.parameter
        params = implied | params
        fits = params["objective"] in PROBABILITIES and (
            params["objective"] == "multi:softprob"
        ) == bool(metric.shape)
        if metric.classifies and not fits:
            raise InputError(
                f"The objective {params['objective']} gives no probabilities for {spec.classes} "
                f"classes. Use {implied['objective']}, or choose another --metric."
            )
        return replace(model, params=params)

    def implied_metric(self, params: Params) -> str | None:
        given = params.get("objective")
        if given in ("multi:softprob", "multi:softmax", "reg:logistic"):
            return "logloss"
        for name, (objective, parameter) in OBJECTIVES.items():
            if given == objective and name != "rmse":
                value = params.get(*parameter) if parameter else None
                return f"{name}:{value}" if isinstance(value, float) else name
        return None

    def monotone(self, model: Model, signs: list[int]) -> Model:
        own = json.loads(f"[{model.params.get('monotone_constraints', '()')[1:-1]}]")
        both = [sign or other for sign, other in zip_longest(signs, own, fillvalue=0)]
        constraints = f"({','.join(map(str, both))})"
        return replace(model, params=model.params | {"monotone_constraints": constraints})

    def objective(self, model: Model, metric: Metric, observed: Observed) -> Objective:
        """XGBoost's own objectives see the target as it is, unless single precision would lose it."""
        if model.loss:
            return super().objective(model, metric, observed)
        rates = metric.per_exposure(observed)
        params, target = model.params, rates.target
        transform = transforms.fit(model.transform, model.shift, target)
        if (
            params.get("objective", "reg:squarederror") in FREE_OF_UNITS
            and "base_score" not in params
        ):
            origin, unit = single_precision_scale(transform.forward(target))
            transform = replace(
                transform, centre=origin, scale=1 if IN_UNITS & params.keys() else unit
            )
        plain = plain_objective(model, metric, observed, transform)
        return replace(plain, labels=plain.labels.astype(np.float32))

    def wants_raw_target(self, model: Model) -> bool:
        return "objective" in model.params  # it may aim at a mean, which outliers are part of

    def defaults(self, shape: Shape) -> list[Candidate]:
        return default_trees(shape)

    def second_layer(self, shape: Shape, rng: np.random.Generator) -> Model:
        return layer_trees(shape, rng)

    def variation(self, shape: Shape, rng: np.random.Generator) -> tuple[str, Model]:
        return random_trees(shape, rng)

    def quickened(self, model: Model, rounds: int) -> Model:
        return replace(model, params=model.params | {"eta": 0.3}) if rounds < 256 else model

    def gains_from_stretching(self, converged: bool) -> bool:
        return True

    def stretched(self, model: Model, stretch: float, converged: bool) -> Model:
        """A model that had converged takes smaller steps. One that had not mostly just goes on."""
        eta = model.params["eta"] / stretch ** (0.85 if converged else 0.3)
        return replace(model, params=model.params | {"eta": round(eta, 4)})


XGBOOST = Trees()
