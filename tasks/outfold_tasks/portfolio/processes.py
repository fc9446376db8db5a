"""The Gaussian processes that are worth training."""

import numpy as np

from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.portfolio.base import MetaFeatures, SearchSpace, drawn_model

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 50_000, 1000, 3_000_000
SECONDS_FOR_SETTINGS, SECONDS_A_ROW, SECONDS_A_CELL = 0.25, 1.7e-5, 5e-7


class Processes(SearchSpace):
    prefix = "gp"

    def draw(self, robust: bool, rng: np.random.Generator) -> ModelSpec:
        model = drawn_model("gp", {}, rng)
        return model.using("ratios") if rng.random() < 0.5 else model

    def sized(self, model: ModelSpec, meta: MetaFeatures) -> ModelSpec | None:
        too_wide = meta.columns > min(MAX_COLUMNS, MAX_CELLS / meta.rows)
        return None if too_wide or meta.rows > MAX_ROWS else model

    def min_seconds(self, meta: MetaFeatures) -> float:
        """It has only one round."""
        return SECONDS_FOR_SETTINGS + meta.rows * (SECONDS_A_ROW + SECONDS_A_CELL * meta.columns)


PROCESSES = Processes()
