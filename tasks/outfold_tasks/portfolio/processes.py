"""The Gaussian processes that are worth training."""

import numpy as np

from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.portfolio.base import MetaFeatures, SearchSpace, drawn_model

MAX_ROWS, MAX_CELLS = 50_000, 3_000_000  # since the clock cannot cut its one round short


class Processes(SearchSpace):
    prefix = "gp"

    def draw(self, robust: bool, rng: np.random.Generator) -> ModelSpec:
        model = drawn_model("gp", {}, rng)
        return model.using("ratios") if rng.random() < 0.5 else model

    def sized(self, model: ModelSpec, meta: MetaFeatures) -> ModelSpec | None:
        return model if meta.rows <= MAX_ROWS and meta.rows * meta.columns <= MAX_CELLS else None


PROCESSES = Processes()
