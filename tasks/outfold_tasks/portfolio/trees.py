"""The boosted trees that are worth training."""

from dataclasses import replace

import numpy as np

from outfold_tasks.model_spec import Categories, ModelSpec, Params
from outfold_tasks.portfolio.base import (
    LARGE,
    MEDIUM,
    SUITED,
    MetaFeatures,
    SearchSpace,
    drawn_model,
    one_of,
)

# Pairs of categories pay where at least so many columns have so many levels.
CROSSED_COLUMNS, CROSSED_LEVELS = 3, 30
# Several quantiles take a tree each in every round, so they learn this much faster, in fewer rounds.
QUANTILES_SPEED_UP = 1.5
MAX_TRIES = 1024
MAX_SLOWING = 6  # of the usual learning rate, for a model on trial
EXTRA_WORK = 12_000_000  # rows x rounds of an `extra` model, unless a time limit gives it more


class Boosting(SearchSpace):
    """More rounds at a lower rate always gain a little."""

    def quickened(self, model: ModelSpec, rounds: int) -> ModelSpec:
        return replace(model, params=model.params | {"eta": 0.3}) if rounds < 256 else model

    def enlarged(self, model: ModelSpec, meta: MetaFeatures, effort: float) -> ModelSpec:
        eta = round(_eta(meta) / min(effort, MAX_SLOWING), 4)
        return replace(model, params=model.params | {"eta": min(eta, model.params["eta"])})

    def gains_from_more_rounds(self, converged: bool) -> bool:
        return True

    def for_more_rounds(self, model: ModelSpec, multiplier: float, converged: bool) -> ModelSpec:
        """A model that had converged takes smaller steps. One that had not mostly just goes on."""
        eta = model.params["eta"] / multiplier ** (0.85 if converged else 0.3)
        return replace(model, params=model.params | {"eta": round(eta, 4)})


class XgBoostTrees(Boosting):
    prefix = "xgb"

    def draw(self, robust: bool, rng: np.random.Generator) -> ModelSpec:
        sampled = one_of(rng, ("colsample_bynode", "colsample_bytree"))
        params: Params = {
            "max_depth": one_of(rng, (3, 4, 5, 6, 7, 8, 10) if robust else (2, 3, 4, 5, 6, 7, 8)),
            "min_child_weight": one_of(rng, (1, 3, 10, 30) if robust else (0.01, 0.1, 1, 5)),
            "reg_lambda": one_of(rng, (1, 10, 50) if robust else (0.1, 1, 5, 30)),
            "subsample": one_of(rng, (0.7, 1)),
            "max_bin": one_of(rng, (64, 256, 1024)),
            "max_cat_to_onehot": one_of(rng, (4, 1000)),
            "colsample_bynode" if robust else sampled: one_of(rng, (0.2, 0.35, 0.5, 0.8)),
        }
        categories: Categories = one_of(rng, ("native", "target"))
        model = replace(drawn_model("xgboost", params, rng), categories=categories)
        return model.using("ratios") if rng.random() < 0.4 else model

    def sized(self, model: ModelSpec, meta: MetaFeatures) -> ModelSpec:
        params = {"eta": _eta(meta)} | model.params
        if meta.rows < 1000:  # here time goes to empty bins, not to rows
            params["max_bin"] = 64
        elif meta.rows > 10_000 and not meta.robust:
            params.setdefault("max_bin", 1024)
        if meta.rows >= LARGE and params.get("min_child_weight", 1) < 1:
            # Even leaves of noise are then large enough to be split off.
            params |= {"min_child_weight": 1, "reg_lambda": 30}
        if meta.columns <= 4:
            # A split that may not look at the column that matters is mostly noise.
            params = {key: value for key, value in params.items() if "colsample" not in key}
            params["subsample"] = 0.8
        rounds = int(np.clip(min(meta.rows / 2, 50_000 / (meta.columns + 20)), 300, 1000))
        if not meta.robust and meta.rows >= MEDIUM:  # a time limit raises it again
            rounds //= 2
        return replace(model, params=params, max_rounds=round(rounds / _speed_up(meta)))

    def structured(self, meta: MetaFeatures) -> dict[str, ModelSpec]:
        def trees(categories: Categories, **params: float) -> ModelSpec:
            usual = {
                "max_depth": 6,
                "min_child_weight": 3,
                "reg_lambda": 3,
                "colsample_bynode": 0.5,
            }
            return ModelSpec(
                "xgboost", "huber", SUITED, categories=categories, params=usual | params
            )

        models = {}
        if meta.entities:
            plain = trees("target", min_child_weight=10)
            models["xgb-entities"] = plain.using("entities", *meta.entities)
        shallow = trees("target", max_depth=2, subsample=0.5, colsample_bynode=0.3)
        if meta.robust:
            shallow = trees("native", max_depth=3, subsample=0.8, max_cat_to_onehot=1000)
        models |= {f"xgb-{word}": model for word, model in meta.with_trends(shallow).items()}
        if sum(levels >= CROSSED_LEVELS for levels in meta.levels) >= CROSSED_COLUMNS:
            models["xgb-crossed"] = trees(
                "crossed", eta=0.1, colsample_bynode=0.2, max_bin=64, min_child_weight=1
            )
        return models


class ExtraTrees(Boosting):
    prefix = "extra"

    def draw(self, robust: bool, rng: np.random.Generator) -> ModelSpec:
        derived = one_of(rng, ("arithmetic", "ratios", "ratios", None))
        params: Params = {
            "depth": one_of(rng, (3, 4, 5, 6, 7, 8)),
            "tries": one_of(rng, (32, 64, 128) if derived == "arithmetic" else (4, 12, 32, 64)),
            "leaf_rows": one_of(rng, (1, 3, 10, 30)),
            "lambda": one_of(rng, (0.1, 1, 5, 30)),
            "subsample": one_of(rng, (0.5, 0.8, 1)),
            "symmetric": one_of(rng, (False, True)),
        }
        model = drawn_model("extra", params, rng)
        return model.using(derived) if derived else model

    def sized(self, model: ModelSpec, meta: MetaFeatures) -> ModelSpec:
        rounds = round(min(max(EXTRA_WORK / meta.rows, 500), 2000) / _speed_up(meta))
        # On a wide table, a few tries would seldom meet a column that matters.
        tries = min(max(model.params["tries"], meta.columns // 3), MAX_TRIES)
        params = {"eta": _eta(meta)} | model.params | {"tries": tries}
        return replace(model, params=params, max_rounds=rounds)


def _eta(meta: MetaFeatures) -> float:
    """The folds' models are averaged, which removes most of the noise of a high learning rate."""
    if meta.robust:
        return round(_speed_up(meta) * (0.1 if meta.rows < 5000 else 0.2), 4)
    return 0.06 if meta.rows < 10_000 else 0.1 if meta.rows < MEDIUM else 0.2


def _speed_up(meta: MetaFeatures) -> float:
    return QUANTILES_SPEED_UP if meta.metric.spec.levels else 1


XGBOOST_TREES, EXTRA_TREES = XgBoostTrees(), ExtraTrees()
