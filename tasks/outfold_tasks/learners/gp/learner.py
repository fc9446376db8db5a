"""The `gp` learner. It follows smooth relations from few rows, and errs unlike trees and networks."""

from dataclasses import replace

import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Candidate, Fit, Learner, Loaded, Shape, one_of
from outfold_tasks.learners.gp.fitting import ProcessFit, SavedProcess
from outfold_tasks.learners.model import Model
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

SMALL, LARGE = 5000, 50_000  # rows: it comes early on a small table, and is not tried on a large
MOST_CELLS = 3_000_000  # nor on a wide one, since the clock cannot cut its one round short


class GaussianProcess(Learner):
    patience, most_rounds = 0, 1
    remembers = "the features of its training rows, as means of three similar rows"

    def start(self, model: Model, fold: Fold, held_out: Array, seed: int) -> Fit:
        return ProcessFit(fold, held_out, seed)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        return Loaded(unpack(SavedProcess, saved).outputs)

    def check(self, model: Model, trial: Fold) -> None:
        if model.params or model.rounds:
            raise InputError("A gp learns its own settings. Remove its `params` and `rounds`.")

    def defaults(self, shape: Shape) -> list[Candidate]:
        if shape.rows > LARGE or shape.rows * shape.columns > MOST_CELLS:
            return []
        model = shape.model("gp", shape.styles[0 if shape.robust else 2], "fair", {})
        model = replace(model, ratios=shape.has_ratios)
        rank = 7.5 if shape.metric.classifies else 2.3 if shape.rows <= SMALL else 4.5
        return [Candidate("gp", model, rank, on_trial=True, needs_time=True)]

    def variation(self, shape: Shape, rng: np.random.Generator) -> tuple[str, Model]:
        loss = one_of(rng, ("fair", "absolute"))
        model = shape.model("gp", one_of(rng, shape.styles), loss, {})
        return "gp", replace(model, ratios=shape.has_ratios and rng.random() < 0.5)


GP = GaussianProcess()
