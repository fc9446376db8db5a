"""The LightGBM learner: its objectives and checks. booster.py imports the library."""

from dataclasses import replace
from typing import ClassVar

from outfold_tasks.errors import InputError, some, suggest
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners import library
from outfold_tasks.learners.base import Fit, Loaded, plain_objective
from outfold_tasks.learners.library import OptionalLearner
from outfold_tasks.learners.lightgbm import parameters
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.records import Packed
from outfold_tasks.values import Array


class LightGbm(OptionalLearner):
    title = "LightGBM"
    libraries = ("numpy", "lightgbm")
    objectives: ClassVar = parameters.OBJECTIVES
    encodes_categories = True
    patience = 30

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.lightgbm.booster import LightGbmFit

        return LightGbmFit(model, fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        from outfold_tasks.learners.lightgbm import booster

        return Loaded(booster.load(saved, rounds))

    def named_objective(self, params: Params) -> tuple[str | None, Params]:
        params = parameters.normalised(params)
        return params.get("objective"), params

    def completed(self, model: ModelSpec, metric: Metric) -> ModelSpec:
        """With no objective it trains on Outfold's loss, unless a parameter needs LightGBM's own."""
        name, params = self.named_objective(model.params)
        if name and model.loss:
            raise InputError("A model has both `loss` and `params.objective`. Keep one.")
        if not (name or model.loss) and params.keys() & parameters.READ_BY:
            name = self.usual_objective(metric)
        if not name:
            return super().completed(model, metric)
        implied = {"objective": name} | self.objective_defaults(name, metric)
        if metric.shape:
            implied["num_class"] = metric.spec.classes
        missing = {key: value for key, value in implied.items() if key not in params}
        return replace(model, params=model.params | missing)

    def objective(self, model: ModelSpec, metric: Metric, observed: Observed) -> Objective:
        if model.loss:
            return super().objective(model, metric, observed)
        plain = plain_objective(model, metric, observed)
        if metric.link == "log" and not plain.labels.any():  # it refuses a fold with no event
            return replace(plain, labels=plain.labels + metric.spec.floor)
        return plain

    def wants_raw_target(self, model: ModelSpec) -> bool:
        return not model.loss

    def check(self, model: ModelSpec, trial: Fold) -> None:
        from outfold_tasks.learners.lightgbm import booster

        aliases, (objective, params) = parameters.aliases(), self.named_objective(model.params)
        library.refuse(model.params, aliases, parameters.REFUSED)
        if str(params.get("boosting")).lower() == "dart":
            raise InputError(f"Remove 'dart': {library.REWEIGHS}")
        honoured = [name for name, main in aliases.items() if main in parameters.HONOURED]
        for name in model.params:
            if name not in aliases:
                raise InputError(f"LightGBM has no parameter {name!r}. {suggest(name, honoured)}")
            if name not in honoured:
                raise InputError(f"Remove {name!r}: Outfold cannot honour it.")
            if (readers := parameters.READ_BY.get(aliases[name])) and objective not in readers:
                raise InputError(
                    f"LightGBM reads {name!r} only for the objectives {some(readers, 12)}. "
                    "Name one as `params.objective`, or remove it."
                )
        booster.try_a_round(model, trial)


LIGHTGBM = LightGbm()
