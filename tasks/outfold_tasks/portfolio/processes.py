"""The Gaussian processes that are worth training."""

import numpy as np

from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.portfolio.base import DefaultModel, MetaFeatures, SearchSpace, one_of

SMALL, LARGE = 5000, 50_000  # rows: it comes early on a small table, and is not tried on a large
MAX_CELLS = 3_000_000  # nor on a wide one, since the clock cannot cut its one round short


class Processes(SearchSpace):
    def defaults(self, meta: MetaFeatures) -> list[DefaultModel]:
        if meta.rows > LARGE or meta.rows * meta.columns > MAX_CELLS:
            return []
        model = meta.model("gp", meta.transform, {})
        model = model.using("ratios") if meta.has_ratios else model
        rank = 7.5 if meta.metric.classifies else 2.3 if meta.rows <= SMALL else 4.5
        return [DefaultModel("gp", model, rank, on_trial=True, needs_time=True)]

    def draw(self, meta: MetaFeatures, rng: np.random.Generator) -> tuple[str, ModelSpec]:
        loss = one_of(rng, ("huber", "absolute"))
        model = meta.model("gp", meta.draw_transform(rng), {}, loss)
        return "gp", model.using("ratios") if meta.has_ratios and rng.random() < 0.5 else model


PROCESSES = Processes()
