"""The networks that are worth training."""

from dataclasses import replace

import numpy as np

from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.portfolio.base import DefaultModel, MetaFeatures, SearchSpace, one_of

PERIODIC: Params = {"eta": 0.02, "decay": 0.015, "frequency": 4}
SMOOTH: Params = {"eta": 0.005, "decay": 0.08, "scale_rate": 8}


class Networks(SearchSpace):
    def defaults(self, meta: MetaFeatures) -> list[DefaultModel]:
        rounds = int(np.clip(meta.rows / 25, 30, 80))

        def model(transform: str, params: Params) -> ModelSpec:
            return replace(meta.model("network", transform, params), max_rounds=rounds)

        gentle = {} if meta.robust and meta.rows >= 5000 else {"eta": 0.01}
        smooth, periodic = model(meta.transform, SMOOTH), model("none", PERIODIC | gentle)
        defaults = [
            DefaultModel("net-periodic", periodic, 2),
            DefaultModel("net-smooth", smooth, 4),
            DefaultModel("linear", model(meta.transform, {"layers": 0, "eta": 0.03}), 7),
        ]
        if meta.has_ratios:  # where they are noise it learns rows by heart, so it is a model apart
            defaults.append(
                DefaultModel("net-ratios", periodic.using("ratios"), 3.2, on_trial=True)
            )
        if meta.entities:
            plain = model(meta.transform, PERIODIC | {"frequency": 0, "decay": 0.03})
            entities = plain.using("entities", *meta.entities)
            defaults.append(DefaultModel("net-entities", entities, 1.2, on_trial=True))
        for word, trending in meta.with_trends(smooth).items():
            defaults.append(DefaultModel(f"net-{word}", trending, 3.5, on_trial=True))
        return defaults

    def draw(self, meta: MetaFeatures, rng: np.random.Generator) -> tuple[str, ModelSpec]:
        loss, transform = one_of(rng, ("huber", "absolute")), meta.draw_transform(rng)
        eta = one_of(rng, (0.003, 0.006, 0.012, 0.025))
        params: Params = {
            "layers": one_of(rng, (2, 3, 3, 4)),
            "width": one_of(rng, (48, 64, 96, 128)),
            "activation": one_of(rng, ("silu", "silu", "relu")),
            "frequency": one_of(rng, (0, 0.5, 2, 4, 8, 16)),
            "eta": eta,
            "decay": one_of(rng, (0.002, 0.015, 0.05, 0.15)),
            "scale_rate": round(one_of(rng, (0.02, 0.05)) / eta, 1),
            "dropout": one_of(rng, (0, 0, 0, 0.15)),
        }
        model = meta.model("network", transform, params, loss)
        return "net", model.using("ratios") if meta.has_ratios and rng.random() < 0.5 else model


NETWORKS = Networks()
