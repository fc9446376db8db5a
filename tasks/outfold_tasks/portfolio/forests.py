"""The forests that are worth training."""

from dataclasses import replace

import numpy as np

from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.portfolio.base import DefaultModel, MetaFeatures, SearchSpace, one_of


class Forests(SearchSpace):
    def defaults(self, meta: MetaFeatures) -> list[DefaultModel]:
        model = replace(_forest(meta, {}), max_rounds=30)
        if meta.entities:
            return [DefaultModel("forest", model.using("entities", *meta.entities), 1.5, True)]
        return [DefaultModel("forest", model, 8, on_trial=True, needs_time=True)]

    def draw(self, meta: MetaFeatures, rng: np.random.Generator) -> tuple[str, ModelSpec]:
        params = {"leaf_rows": one_of(rng, (1, 2, 4, 10)), "features": one_of(rng, (0.2, 0.5, 1.0))}
        return "forest", _forest(meta, params)


def _forest(meta: MetaFeatures, params: Params) -> ModelSpec:
    return meta.model("forest", meta.styles[0 if meta.robust else 2], "fair", params)


FORESTS = Forests()
