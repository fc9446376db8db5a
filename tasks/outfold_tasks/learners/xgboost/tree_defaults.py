"""The XGBoost settings that are worth training."""

from dataclasses import replace

import numpy as np

from outfold_tasks.learners.base import Candidate, Shape, one_of
from outfold_tasks.learners.model import Categories, Model
from outfold_tasks.metrics.base import Style

# One level against the rest overfits less than XGBoost's default, any subset of levels.
ONE_HOT = {"max_cat_to_onehot": 1000}
# Pairs of categories pay where at least so many columns have so many levels.
CROSSED_COLUMNS, CROSSED_LEVELS = 3, 30
MEDIUM, LARGE = 25_000, 100_000  # rows


def default_trees(shape: Shape) -> list[Candidate]:
    models = _robust(shape) if shape.robust else _smooth(shape)
    found = list(map(Candidate, models, models.values(), (1, 3, 5, 6)))
    usual, shallow = found[0].model, found[2 if shape.robust else 3].model
    if _has_large_categories(shape):
        crossed = {"max_depth": 6, "colsample_bynode": 0.2, "max_bin": 64, "min_child_weight": 1}
        model = _model(shape, "fair", shape.styles[0], "crossed", eta=0.1, **crossed)
        found.append(Candidate("xgb-crossed", model, 2.5, on_trial=True))
    if shape.entities:
        model = _model(
            shape, "absolute", shape.styles[0], "target", max_depth=6, min_child_weight=10
        )
        model = replace(model, entities=shape.entities)
        found.append(Candidate("xgb-entities", model, 0.5, on_trial=True))
    for word, model in shape.with_trends(shallow).items():
        found.append(Candidate(f"xgb-{word}", model, 0.7, on_trial=True))
    if shape.has_ratios:
        found[0] = replace(found[0], rank=2.2)
        found.append(
            Candidate("xgb-ratios", _with_ratios(usual), 0.9, on_trial=True, needs_time=True)
        )
    most = int(np.clip(min(shape.rows / 2, 50_000 / (shape.columns + 20)), 300, 1000))
    if not shape.robust and shape.rows >= MEDIUM:  # a time limit raises it again
        most //= 2
    return [replace(it, model=replace(it.model, most_rounds=most)) for it in found]


def layer_trees(shape: Shape, rng: np.random.Generator) -> Model:
    settings = {"eta": 0.04, "subsample": 0.6, "reg_lambda": 30, "max_bin": 64}
    depth, rows = one_of(rng, (4, 5, 6)), 60 if shape.robust else 20
    return _model(
        shape, "absolute", Style(), "target", max_depth=depth, min_child_weight=rows, **settings
    )


def random_trees(shape: Shape, rng: np.random.Generator) -> tuple[str, Model]:
    depth = one_of(rng, (3, 4, 5, 6, 7, 8, 10) if shape.robust else (2, 3, 4, 5, 6, 7, 8))
    categories: tuple[Categories, ...] = ("native", "target")
    sampled = (
        "colsample_bynode"
        if shape.robust
        else one_of(rng, ("colsample_bynode", "colsample_bytree"))
    )
    model = _model(
        shape,
        one_of(rng, ("fair", "absolute", "huber")),
        one_of(rng, shape.styles),
        one_of(rng, (*categories, "crossed") if _has_large_categories(shape) else categories),
        max_depth=depth,
        min_child_weight=one_of(rng, (1, 3, 10, 30) if shape.robust else (0.01, 0.1, 1, 5)),
        reg_lambda=one_of(rng, (1, 10, 50) if shape.robust else (0.1, 1, 5, 30)),
        subsample=one_of(rng, (0.7, 1)),
        max_bin=one_of(rng, (64, 256, 1024)),
        max_cat_to_onehot=one_of(rng, (4, 1000)),
        **{sampled: one_of(rng, (0.2, 0.35, 0.5, 0.8))},
    )
    return "xgb", _with_ratios(model) if rng.random() < 0.4 else model


def _with_ratios(model: Model) -> Model:
    params = {key: value for key, value in model.params.items() if not key.startswith("colsample")}
    return replace(model, ratios=True, params=params | {"colsample_bytree": 0.5, "max_bin": 96})


def _robust(shape: Shape) -> dict[str, Model]:
    strong, medium, weak = shape.styles
    return {
        "xgb-depth6": _model(shape, "huber", strong, "target", max_depth=6),
        "xgb-native": _model(shape, "fair", medium, "native", max_depth=6, colsample_bynode=0.7),
        "xgb-depth3": _model(
            shape, "fair", strong, "native", max_depth=3, subsample=0.8, **ONE_HOT
        ),
        "xgb-depth8": _model(shape, "fair", weak, "target", max_depth=8, reg_lambda=30),
    }


def _smooth(shape: Shape) -> dict[str, Model]:
    strong, medium, weak = shape.styles
    loss, fine = shape.metric.losses[0], {"max_bin": 1024} if shape.rows > 10_000 else {}
    loose = {"min_child_weight": 0.1, "reg_lambda": 0.3, "subsample": 0.8, "colsample_bytree": 0.6}
    if shape.rows >= LARGE:  # then even leaves of noise are large enough to be split off
        loose = {"min_child_weight": 1, "reg_lambda": 30, "colsample_bynode": 0.7}
    native = {"min_child_weight": 1, "colsample_bynode": 0.4}
    deep = {"min_child_weight": 5, "reg_lambda": 5, "colsample_bytree": 0.6}
    return {
        "xgb-depth6": _model(shape, loss, strong, "target", max_depth=6, **loose, **fine),
        "xgb-native": _model(
            shape, loss, medium, "native", max_depth=4, **native, **ONE_HOT, **fine
        ),
        "xgb-depth8": _model(shape, loss, weak, "target", max_depth=8, **deep),
        "xgb-depth2": _model(
            shape, loss, strong, "target", max_depth=2, subsample=0.5, colsample_bynode=0.3
        ),
    }


def _model(shape: Shape, loss: str, style: Style, categories: Categories, **params: float) -> Model:
    # The folds' models are averaged, which removes most of the noise of a high learning rate.
    if shape.robust:
        eta = 0.1 if shape.rows < 5000 else 0.2
    else:
        eta = 0.06 if shape.rows < 10_000 else 0.1 if shape.rows < MEDIUM else 0.2
    common = {"eta": eta, "min_child_weight": 3, "reg_lambda": 3, "colsample_bynode": 0.5}
    if "colsample_bytree" in params:
        del common["colsample_bynode"]
    if shape.rows < 1000:  # here time goes to empty bins, not to rows
        common["max_bin"] = 64
    settings = common | params
    if shape.columns <= 4:  # a split that may not look at the column that matters is mostly noise
        settings.pop("colsample_bytree", None)
        settings |= {"colsample_bynode": 1.0, "subsample": 0.8}
    return replace(shape.model("xgboost", style, loss, settings), categories=categories)


def _has_large_categories(shape: Shape) -> bool:
    return sum(levels >= CROSSED_LEVELS for levels in shape.levels) >= CROSSED_COLUMNS
