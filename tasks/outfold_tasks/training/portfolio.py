"""The default models: a few that err differently, since a blend gains more from that than from tuning."""

from dataclasses import replace

import numpy as np

from outfold_tasks.learners import LEARNERS
from outfold_tasks.learners.base import Candidate, Shape
from outfold_tasks.learners.model import Model
from outfold_tasks.metrics.base import Metric
from outfold_tasks.values import Array

# Seconds for each training row and column (counting 20 more columns for each row's own cost).
SECONDS_A_ROUND, SECONDS_TO_SET_UP = 1.5e-9, 5e-8
MUTATION = 0.35  # the chance that a variation changes each of its parent's settings


def shape_of(target: Array, levels: list[int], metric: Metric) -> Shape:
    return Shape(
        len(target), levels, metric, metric.styles(target), positive=bool(target.min() > 0)
    )


def default(shape: Shape) -> list[Candidate]:
    """Most valuable first."""
    candidates = [found for learner in LEARNERS.values() for found in learner.defaults(shape)]
    return sorted(candidates, key=lambda found: found.rank)


def variation(shape: Shape, parent: Model, rng: np.random.Generator) -> tuple[str, Model] | None:
    """One of the parent's learner, with some of its settings drawn again, or now and then all."""
    if not (drawn := LEARNERS[parent.learner].variation(shape, rng)):
        return None
    (name, fresh), chance = drawn, MUTATION if rng.random() < 0.75 else 1

    def inherits() -> bool:
        return bool(rng.random() > chance)

    params = fresh.params | {key: value for key, value in parent.params.items() if inherits()}
    model = replace(fresh, params=params, entities=parent.entities, trend=parent.trend)
    if inherits() or parent.trend is not None:  # a trend's shape depends on them
        model = replace(model, loss=parent.loss, transform=parent.transform)
    if inherits():
        model = replace(model, categories=parent.categories, ratios=parent.ratios)
    return name, model


def seconds_for(rounds: int, rows: int, columns: int) -> float:
    """Roughly, to train."""
    return rounds * rows * (columns + 20) * SECONDS_A_ROUND


def fitted_to_time(model: Model, rows: int, columns: int, seconds: float) -> Model:
    """For so many seconds a fold: by faster learning, and then by fewer rows."""
    cells = columns + 20
    affordable = _power_of_two(seconds / (cells * (SECONDS_TO_SET_UP + 40 * SECONDS_A_ROUND)))
    if affordable < rows / 2:
        rows = max(2048, affordable)
        model = replace(model, rows=rows)
    rounds = _power_of_two(seconds / seconds_for(1, rows, columns))
    return LEARNERS[model.learner].quickened(replace(model, most_rounds=None), rounds)


def stretched(model: Model, rounds: int, stretch: float, converged: bool, rows: int) -> Model:
    """For `stretch` times its pilot's work: on more of the `rows` if it had a sample, and then for longer."""
    if model.rows and stretch > 1:
        growth = min(stretch, rows / model.rows)
        model = replace(model, rows=round(model.rows * growth) if growth == stretch else None)
        stretch /= max(1, growth)
    model = replace(model, rounds=max(1, round(rounds * stretch)))
    return LEARNERS[model.learner].stretched(model, stretch, converged) if stretch > 1 else model


def _power_of_two(value: float) -> int:
    """Rounded down, so that a little noise in the clock seldom changes a step's key."""
    return int(2 ** np.floor(np.log2(max(value, 1))))
