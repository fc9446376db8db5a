"""The XGBoost learner: its checks, objectives and costs. booster.py imports the library."""

import json
from dataclasses import replace
from itertools import zip_longest
from typing import ClassVar

import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners import library
from outfold_tasks.learners.base import Fit, Loaded, plain_objective
from outfold_tasks.learners.library import LibraryLearner
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.learners.xgboost import parameters
from outfold_tasks.metrics import transforms
from outfold_tasks.metrics.base import Metric, Observed, metric_for
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.records import Packed, unpack
from outfold_tasks.scaling import single_precision_scale
from outfold_tasks.values import Array


class XgBoost(LibraryLearner):
    title = "XGBoost"
    libraries = ("numpy", "xgboost")
    objectives: ClassVar = parameters.OBJECTIVES
    encodes_categories = True
    patience = 20

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.xgboost.booster import XgBoostFit

        return XgBoostFit(model, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners.xgboost.tree_walking import Walker  # imports numba

        trees = unpack(SavedTrees, saved).first(rounds)
        return Loaded(Walker(trees).outputs)

    def trimmed(self, saved: Packed, rounds: int) -> SavedTrees:
        return unpack(SavedTrees, saved).first(rounds)

    def check(self, model: ModelSpec, trial: Fold) -> None:
        from outfold_tasks.learners.xgboost import booster

        library.refuse(model.params, parameters.ALIASES, parameters.REFUSED)
        if model.params.get("booster", "gbtree") != "gbtree":
            raise InputError("Remove 'booster': only XGBoost's gbtree is supported.")
        if model.params.get("multi_strategy", "one_output_per_tree") != "one_output_per_tree":
            raise InputError("Remove 'multi_strategy': only trees of one output are supported.")
        if trial.objective.loss and (unread := model.params.keys() & parameters.FOR_OWN_OBJECTIVES):
            raise InputError(
                f"Remove {min(unread)!r}: only XGBoost's own objectives read it, and this model "
                "trains on a loss of Outfold's."
            )
        if "scale_pos_weight" in model.params and "logistic" not in model.params.get(
            "objective", ""
        ):
            raise InputError(
                "Only the objective binary:logistic reads 'scale_pos_weight'. Remove it, or give "
                "the rows weights with --weight."
            )
        booster.try_a_round(model, trial)

    def named_objective(self, params: Params) -> tuple[str | None, Params]:
        return str(params["objective"]) if "objective" in params else None, params

    def completed(self, model: ModelSpec, metric: Metric) -> ModelSpec:
        """With no loss or objective, it gets XGBoost's own objective for the metric."""
        name, _ = self.named_objective(model.params)
        if name and model.loss:
            raise InputError("A model has both `loss` and `params.objective`. Keep one.")
        if model.loss or (not name and metric.spec.name == "mae"):
            return model
        if not (name := name or self.usual_objective(metric)):
            return super().completed(model, metric)
        implied: Params = {"objective": name} | self.objective_defaults(name, metric)
        if metric.shape:
            implied["num_class"] = metric.spec.classes
        return replace(model, params=implied | model.params)

    def monotone(self, model: ModelSpec, signs: list[int]) -> ModelSpec:
        pairs = zip_longest(signs, _monotone_signs(model.params), fillvalue=0)
        constraints = f"({','.join(str(required or given) for required, given in pairs)})"
        return replace(model, params=model.params | {"monotone_constraints": constraints})

    def objective(self, model: ModelSpec, metric: Metric, observed: Observed) -> Objective:
        """XGBoost's own objectives see the target as it is, unless single precision would lose it."""
        if model.loss:
            return super().objective(model, metric, observed)
        params = model.params
        if params.get("objective") in parameters.REFITTING and any(_monotone_signs(params)):
            pinball = metric_for(MetricSpec("quantile", _quantile_level(params)))
            return pinball.objective("pinball", model.transform, model.shift, observed)
        target = metric.per_exposure(observed).target
        transform = transforms.fit(model.transform, model.shift, target)
        if (
            params.get("objective", "reg:squarederror") in parameters.FREE_OF_UNITS
            and "base_score" not in params
        ):
            origin, unit = single_precision_scale(transform.forward(target))
            transform = replace(
                transform, centre=origin, scale=1 if parameters.IN_UNITS & params.keys() else unit
            )
        plain = plain_objective(model, metric, observed, transform)
        return replace(plain, labels=plain.labels.astype(np.float32))

    def wants_raw_target(self, model: ModelSpec) -> bool:
        return "objective" in model.params  # it may aim at a mean, which outliers are part of


def _monotone_signs(params: Params) -> list[int]:
    """[feature] from XGBoost's way of writing them, such as "(1,0,-1)"."""
    return list(json.loads(f"[{params.get('monotone_constraints', '()')[1:-1]}]"))


def _quantile_level(params: Params) -> float:
    level = params.get("quantile_alpha", 0.5)
    if not isinstance(level, float) or not 0 < level < 1:
        raise InputError(f"quantile_alpha cannot be {level!r}. Give a number between 0 and 1.")
    return level


XGBOOST = XgBoost()
