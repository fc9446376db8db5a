"""The default models, their variations, and each made to fit the time that there is."""

import json
from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np

from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.portfolio import SEARCH_SPACES
from outfold_tasks.portfolio.base import LARGE, SUITED, DefaultModel, MetaFeatures
from outfold_tasks.records import from_json

# Seconds for each training row and column (counting 20 more columns for each row's own cost).
SECONDS_A_ROUND, SECONDS_TO_SET_UP = 1.5e-9, 5e-8
OF_NUMBERS = "ratios", "arithmetic"  # transformers
STRUCTURED_GAIN = 0.03  # the mean for entities, in benchmarks/ablation.py
# The order was learned on small tables. On large ones, these learn more than `extra` in a short time.
FIRST_IF_LARGE = "xgb-depth6", "xgb-native", "net-periodic"
# For values that recur, such as a bank balance, and so may stand for someone.
RECURRING = ModelSpec("extra", "huber", "none", params={"depth": 6, "tries": 32, "leaf_rows": 10})
RECURRING_GAIN = 0.003  # it follows the first models, which gain more
MUTATION = 0.35  # the chance that a variation changes each of its parent's settings


def defaults(meta: MetaFeatures) -> list[DefaultModel]:
    """Most valuable first: those that the table's structure calls for, and then the learned order."""
    structured = [
        DefaultModel(name, model, STRUCTURED_GAIN, on_trial=True)
        for space in SEARCH_SPACES.values()
        for name, model in space.structured(meta).items()
    ]
    usual = learned(meta.robust)
    if meta.recurring:
        model = RECURRING.using("entities", *meta.recurring)
        place = next(at for at, default in enumerate(usual) if default.gain < RECURRING_GAIN)
        recurring = DefaultModel("extra-recurring", model, RECURRING_GAIN, needs_time=True)
        usual = [*usual[:place], recurring, *usual[place:]]
    if meta.rows >= LARGE:
        usual = sorted(usual, key=lambda default: default.name not in FIRST_IF_LARGE)
    return [
        replace(default, model=suited)
        for default in (*structured, *usual)
        if (suited := adapted(default.model, meta))
    ]


@cache
def learned(robust: bool) -> list[DefaultModel]:
    """The models of learned.json, which benchmarks/portfolio.py writes."""
    portfolios = json.loads(files(__package__).joinpath("learned.json").read_text())
    return [
        from_json(DefaultModel, entry) for entry in portfolios["robust" if robust else "smooth"]
    ]


def adapted(model: ModelSpec, meta: MetaFeatures) -> ModelSpec | None:
    """A model that was written for any table, made for this one; None if it does not suit it."""
    losses = meta.metric.losses
    model = replace(
        model,
        loss=model.loss if model.loss in losses else losses[0],
        transform=meta.transform if model.transform == SUITED else model.transform,
    )
    if not meta.has_ratios:
        kept = {kind: on for kind, on in model.transformers.items() if kind not in OF_NUMBERS}
        model = replace(model, transformers=kept)
    return SEARCH_SPACES[model.learner].sized(model, meta)


def variation(
    meta: MetaFeatures, parent: ModelSpec, rng: np.random.Generator, effort: float = 1
) -> ModelSpec:
    """One of the parent's learner, with some of its settings drawn again, or now and then all.

    It may take `effort` times a usual model's work.
    """
    fresh = adapted(SEARCH_SPACES[parent.learner].draw(meta.robust, rng), meta) or parent
    chance = MUTATION if rng.random() < 0.75 else 1

    def inherits() -> bool:
        return bool(rng.random() > chance)

    params = fresh.params | {key: value for key, value in parent.params.items() if inherits()}
    structure = {kind: features for kind, features in parent.transformers.items() if features}
    model = replace(fresh, params=params, transformers=fresh.transformers | structure)
    if inherits() or "trend" in structure:  # a trend's meta depends on them
        model = replace(model, loss=parent.loss, transform=parent.transform)
    if inherits():
        model = replace(model, categories=parent.categories, transformers=parent.transformers)
    return SEARCH_SPACES[model.learner].enlarged(model, meta, effort) if effort > 1 else model


def seconds_for(rounds: int, rows: int, columns: int) -> float:
    """Roughly, to train."""
    return rounds * rows * (columns + 20) * SECONDS_A_ROUND


def fitted_to_time(model: ModelSpec, rows: int, columns: int, seconds: float) -> ModelSpec:
    """For so many seconds a fold: by faster learning, and then by fewer rows."""
    cells = columns + 20
    affordable = _power_of_two(seconds / (cells * (SECONDS_TO_SET_UP + 40 * SECONDS_A_ROUND)))
    if affordable < rows / 2:
        rows = max(2048, affordable)
        model = replace(model, rows=rows)
    rounds = _power_of_two(seconds / seconds_for(1, rows, columns))
    return SEARCH_SPACES[model.learner].quickened(replace(model, max_rounds=None), rounds)


def scaled_up(
    model: ModelSpec, rounds: int, multiplier: float, converged: bool, rows: int
) -> ModelSpec:
    """For so many times its pilot's work: on more of the `rows` if it had a sample, and then for longer."""
    if model.rows and multiplier > 1:
        growth = min(multiplier, rows / model.rows)
        model = replace(model, rows=round(model.rows * growth) if growth == multiplier else None)
        multiplier /= max(1, growth)
    model = replace(model, rounds=max(1, round(rounds * multiplier)))
    if multiplier <= 1:
        return model
    return SEARCH_SPACES[model.learner].for_more_rounds(model, multiplier, converged)


def _power_of_two(value: float) -> int:
    """Rounded down, so that a little noise in the clock seldom changes a step's key."""
    return int(2 ** np.floor(np.log2(max(value, 1))))
