"""The networks that are worth training."""

from dataclasses import replace

import numpy as np

from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.portfolio.base import SUITED, MetaFeatures, SearchSpace, drawn_model, one_of

USUAL_WIDTH, MAX_ETA = 64, 0.025


class Networks(SearchSpace):
    prefix = "net"

    def draw(self, robust: bool, rng: np.random.Generator) -> ModelSpec:
        eta = one_of(rng, (0.001, 0.003, 0.006, 0.012, 0.025))
        params: Params = {
            "layers": one_of(rng, (2, 3, 3, 4)),
            "width": one_of(rng, (48, 64, 96, 128)),
            "activation": one_of(rng, ("silu", "silu", "relu")),
            "frequency": one_of(rng, (0, 0.5, 2, 4, 8, 16)),
            "eta": eta,
            "decay": one_of(rng, (0.002, 0.015, 0.05, 0.15, 0.5)),
            "scale_rate": round(one_of(rng, (0.02, 0.05)) / eta, 1),
            "dropout": one_of(rng, (0, 0, 0.15, 0.3)),
        }
        model = drawn_model("network", params, rng)
        return model.using("ratios") if rng.random() < 0.5 else model

    def sized(self, model: ModelSpec, meta: MetaFeatures) -> ModelSpec:
        return replace(model, max_rounds=int(np.clip(meta.rows / 25, 30, 80)))

    def enlarged(self, model: ModelSpec, meta: MetaFeatures, effort: float) -> ModelSpec:
        """Wider, with the smaller steps that a wide network needs."""
        width = 16 * round(USUAL_WIDTH * effort**0.5 / 16)
        if model.params.get("layers") == 0 or width <= model.params.get("width", USUAL_WIDTH):
            return model
        eta = round(min(model.params["eta"], MAX_ETA * USUAL_WIDTH / width), 4)
        return replace(model, params=model.params | {"width": width, "eta": eta})

    def structured(self, meta: MetaFeatures) -> dict[str, ModelSpec]:
        models = {}
        if meta.entities:
            plain = ModelSpec("network", "huber", SUITED, params={"eta": 0.02, "decay": 0.03})
            models["net-entities"] = plain.using("entities", *meta.entities)
        params = {"eta": 0.005, "decay": 0.08, "scale_rate": 8}
        trends = meta.with_trends(ModelSpec("network", "huber", params=params))
        return models | {f"net-{word}": model for word, model in trends.items()}


NETWORKS = Networks()
