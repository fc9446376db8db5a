"""The XGBoost settings that are worth training."""

from dataclasses import replace

import numpy as np

from outfold_tasks.model_spec import Categories, ModelSpec
from outfold_tasks.portfolio.base import DefaultModel, MetaFeatures, SearchSpace, one_of

# One level against the rest overfits less than any subset of levels. XGBoost's default varies.
ONE_HOT, SUBSETS = {"max_cat_to_onehot": 1000}, {"max_cat_to_onehot": 4}
# Pairs of categories pay where at least so many columns have so many levels.
CROSSED_COLUMNS, CROSSED_LEVELS = 3, 30
MEDIUM, LARGE = 25_000, 100_000  # rows


class Trees(SearchSpace):
    def defaults(self, meta: MetaFeatures) -> list[DefaultModel]:
        models = _robust(meta) if meta.robust else _smooth(meta)
        defaults = list(map(DefaultModel, models, models.values(), (1, 3, 5, 6)))
        usual, shallow = defaults[0].model, defaults[2 if meta.robust else 3].model
        if _has_large_categories(meta):
            params = {"max_depth": 6, "colsample_bynode": 0.2, "max_bin": 64, "min_child_weight": 1}
            model = _model(meta, meta.transform, "crossed", eta=0.1, **params)
            defaults.append(DefaultModel("xgb-crossed", model, 2.5, on_trial=True))
        if meta.entities:
            model = _model(meta, meta.transform, "target", max_depth=6, min_child_weight=10)
            model = model.using("entities", *meta.entities)
            defaults.append(DefaultModel("xgb-entities", model, 0.5, on_trial=True))
        for word, model in meta.with_trends(shallow).items():
            defaults.append(DefaultModel(f"xgb-{word}", model, 0.7, on_trial=True))
        if meta.has_ratios:
            defaults[0], model = replace(defaults[0], rank=2.2), _with_ratios(usual)
            defaults.append(DefaultModel("xgb-ratios", model, 0.9, on_trial=True, needs_time=True))
        rounds = int(np.clip(min(meta.rows / 2, 50_000 / (meta.columns + 20)), 300, 1000))
        if not meta.robust and meta.rows >= MEDIUM:  # a time limit raises it again
            rounds //= 2
        return [replace(d, model=replace(d.model, max_rounds=rounds)) for d in defaults]

    def draw(self, meta: MetaFeatures, rng: np.random.Generator) -> tuple[str, ModelSpec]:
        depth = one_of(rng, (3, 4, 5, 6, 7, 8, 10) if meta.robust else (2, 3, 4, 5, 6, 7, 8))
        categories: tuple[Categories, ...] = ("native", "target")
        sampled = "colsample_bynode"
        if not meta.robust:
            sampled = one_of(rng, (sampled, "colsample_bytree"))
        model = _model(
            meta,
            meta.draw_transform(rng),
            one_of(rng, (*categories, "crossed") if _has_large_categories(meta) else categories),
            max_depth=depth,
            min_child_weight=one_of(rng, (1, 3, 10, 30) if meta.robust else (0.01, 0.1, 1, 5)),
            reg_lambda=one_of(rng, (1, 10, 50) if meta.robust else (0.1, 1, 5, 30)),
            subsample=one_of(rng, (0.7, 1)),
            max_bin=one_of(rng, (64, 256, 1024)),
            max_cat_to_onehot=one_of(rng, (4, 1000)),
            **{sampled: one_of(rng, (0.2, 0.35, 0.5, 0.8))},
        )
        if "absolute" in meta.metric.losses and rng.random() < 0.4:
            model = replace(model, loss="absolute")
        return "xgb", _with_ratios(model) if rng.random() < 0.4 else model

    def quickened(self, model: ModelSpec, rounds: int) -> ModelSpec:
        return replace(model, params=model.params | {"eta": 0.3}) if rounds < 256 else model

    def gains_from_more_rounds(self, converged: bool) -> bool:
        return True

    def for_more_rounds(self, model: ModelSpec, multiplier: float, converged: bool) -> ModelSpec:
        """A model that had converged takes smaller steps. One that had not mostly just goes on."""
        eta = model.params["eta"] / multiplier ** (0.85 if converged else 0.3)
        return replace(model, params=model.params | {"eta": round(eta, 4)})


def _with_ratios(model: ModelSpec) -> ModelSpec:
    params = {key: value for key, value in model.params.items() if not key.startswith("colsample")}
    return replace(model.using("ratios"), params=params | {"colsample_bytree": 0.5, "max_bin": 96})


def _robust(meta: MetaFeatures) -> dict[str, ModelSpec]:
    return {
        "xgb-depth6": _model(meta, meta.transform, "target", max_depth=6),
        "xgb-native": _model(meta, "none", "native", max_depth=6, colsample_bynode=0.7, **SUBSETS),
        "xgb-depth3": _model(meta, meta.transform, "native", max_depth=3, subsample=0.8, **ONE_HOT),
        "xgb-depth8": _model(meta, "none", "target", max_depth=8, reg_lambda=30),
    }


def _smooth(meta: MetaFeatures) -> dict[str, ModelSpec]:
    fine = {"max_bin": 1024} if meta.rows > 10_000 else {}
    loose = {"min_child_weight": 0.1, "reg_lambda": 0.3, "subsample": 0.8, "colsample_bytree": 0.6}
    if meta.rows >= LARGE:  # then even leaves of noise are large enough to be split off
        loose = {"min_child_weight": 1, "reg_lambda": 30, "colsample_bynode": 0.7}
    native = {"min_child_weight": 1, "colsample_bynode": 0.4}
    deep = {"min_child_weight": 5, "reg_lambda": 5, "colsample_bytree": 0.6}
    return {
        "xgb-depth6": _model(meta, meta.transform, "target", max_depth=6, **loose, **fine),
        "xgb-native": _model(meta, "none", "native", max_depth=4, **native, **ONE_HOT, **fine),
        "xgb-depth8": _model(meta, "none", "target", max_depth=8, **deep),
        "xgb-depth2": _model(
            meta, meta.transform, "target", max_depth=2, subsample=0.5, colsample_bynode=0.3
        ),
    }


def _model(
    meta: MetaFeatures, transform: str, categories: Categories, **params: float
) -> ModelSpec:
    # The folds' models are averaged, which removes most of the noise of a high learning rate.
    if meta.robust:
        eta = 0.1 if meta.rows < 5000 else 0.2
    else:
        eta = 0.06 if meta.rows < 10_000 else 0.1 if meta.rows < MEDIUM else 0.2
    common = {"eta": eta, "min_child_weight": 3, "reg_lambda": 3, "colsample_bynode": 0.5}
    if "colsample_bytree" in params:
        del common["colsample_bynode"]
    if meta.rows < 1000:  # here time goes to empty bins, not to rows
        common["max_bin"] = 64
    settings = common | params
    if meta.columns <= 4:  # a split that may not look at the column that matters is mostly noise
        settings.pop("colsample_bytree", None)
        settings |= {"colsample_bynode": 1.0, "subsample": 0.8}
    return replace(meta.model("xgboost", transform, settings), categories=categories)


def _has_large_categories(meta: MetaFeatures) -> bool:
    return sum(levels >= CROSSED_LEVELS for levels in meta.levels) >= CROSSED_COLUMNS


TREES = Trees()
