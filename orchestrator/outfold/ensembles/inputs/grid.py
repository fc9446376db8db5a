"""From the job file's families of models to single parameter sets."""

import math
import secrets
from collections import Counter
from collections.abc import Collection
from itertools import product

import numpy as np

from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.jobs import Family
from outfold.tables.table import Table
from outfold_tasks import plugins
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features import TRANSFORMERS
from outfold_tasks.learners import FROM, LEARNERS
from outfold_tasks.learners.plugin import is_learner
from outfold_tasks.metrics import transforms
from outfold_tasks.metrics.base import Metric
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.training.records import Dataset
from outfold_tasks.training.steps import fold_of
from outfold_tasks.training.verification import verify_on_trial_rows
from outfold_tasks.values import Array, generator_for

MAX_MODELS = 1000
TRIAL_ROWS = 30


def with_learners(families: list[Family], files: Collection[str]) -> list[Family]:
    """The families, each with the full name of its learner. `files` are the digests of the job's plug-ins."""
    known = {
        name: f"{name}{FROM}{digest}"
        for digest in files
        for name, value in vars(plugins.LOADED[digest]).items()
        if is_learner(value) and value.__module__ == plugins.LOADED[digest].__name__
    } | {name: name for name in LEARNERS}
    named = []
    for family in families:
        if (name := family.learner.partition(FROM)[0]) not in known:
            raise InputError(f"There is no learner {name!r}. {suggest(name, known)}")
        (learner := LEARNERS[known[name]]).require()
        # A learner with no rounds to count has 1 in its settings.
        rounds = None if family.rounds == learner.max_rounds == 1 else family.rounds
        named.append(family.model_copy(update={"learner": known[name], "rounds": rounds}))
    return named


def expand(families: list[Family], seed: int, generation: int = 0) -> dict[str, ModelSpec]:
    """Each grid's points, times each range's draws. Later generations hold further draws only."""
    if (count := sum(map(_size, families))) > MAX_MODELS:
        raise InputError(f"The job has {count:,} parameter sets; the limit is {MAX_MODELS:,}.")
    models: dict[str, ModelSpec] = {}
    names: Counter[str] = Counter()
    for family in families:
        grid = {name: v for name, v in family.params.items() if isinstance(v, list)}
        ranges = {name: v for name, v in family.params.items() if isinstance(v, dict)}
        if generation and not ranges:
            continue
        draws = range(generation * family.draws, (generation + 1) * family.draws) if ranges else [0]
        settings = family.model_dump(exclude={"name", "draws", "params"})
        for draw, point in product(draws, product(*grid.values())):
            varied = dict(zip(grid, point, strict=True))
            varied |= {
                k: _draw(k, span, generator_for(seed, k, draw)) for k, span in ranges.items()
            }
            name = family.name or family.learner.partition(FROM)[0]
            name = " ".join(
                [name, *(f"{k}={v}" for k, v in varied.items() if f" {k}={v}" not in name)]
            )
            model = ModelSpec(**settings, params=family.params | varied)
            if ranges and models.get(name) == model:  # equal draws are one model
                continue
            names[name] += 1
            name = f"{name} ({names[name]})" if names[name] > 1 else name
            models[name] = model
    return models


def implied_metrics(families: list[Family], seed: int) -> list[str | None]:
    """The metric that each model aims at, if any. Constraints are left out: a list is no grid there."""
    plain = [
        family.model_copy(
            update={
                "params": {k: v for k, v in family.params.items() if not k.endswith("_constraints")}
            }
        )
        for family in families
    ]
    return [LEARNERS[m.learner].implied_metric(m.params) for m in expand(plain, seed).values()]


def within_domain(families: list[Family], rows: Rows, notes: list[str]) -> list[Family]:
    """Each with a shift fitted to the target, if its own shift leaves some targets outside its transform."""

    def shifted(family: Family) -> Family:
        if not transforms.outside_domain(
            family.transform, family.shift, rows.target[rows.live]
        ).any():
            return family
        transform = f"auto-{family.transform}"
        notes.append(
            f"{family.name} now uses {transform}, as the target is too low for {family.transform}."
        )
        return family.model_copy(update={"transform": transform, "shift": 0.0})

    return list(map(shifted, families))


def completed(models: dict[str, ModelSpec], metric: Metric) -> dict[str, ModelSpec]:
    return {
        name: LEARNERS[model.learner].completed(model, metric) for name, model in models.items()
    }


def check(models: dict[str, ModelSpec], table: Table, rows: Rows, data: Dataset) -> None:
    """Raises InputError for the first model that cannot work on this table."""
    trial = _trial_rows(rows, data)
    for model in models.values():
        learner = LEARNERS[model.learner]
        if model.categories != "native" and not learner.encodes_categories:
            raise InputError("`categories` is for the learners xgboost and lightgbm. Remove it.")
        if model.transform in transforms.POWERS.keys() - set(rows.metric.transforms):
            raise InputError(
                f"A {model.transform} transform would bias the predictions that {rows.metric.spec} asks "
                "for. Remove it, or give --metric mae."
            )
        for kind, name, known in (
            ("loss", model.loss, rows.metric.losses),
            ("transform", model.transform, rows.metric.transforms),
        ):
            if name and name not in known:
                raise InputError(
                    f"There is no {kind} {name!r} for {rows.metric.label}. {suggest(name, known)}"
                )
        outside = transforms.outside_domain(model.transform, model.shift, rows.target) & rows.live
        if outside.any():
            raise InputError(
                f"The target is outside the domain of {model.transform}(y + {model.shift:g}) in "
                f"{table.where(outside)}; its least value is {rows.target[outside].min():g}. "
                f'Raise `shift`, or use transform = "auto-{model.transform}".'
            )
        # A name of its own, so that no cache takes these rows for another table's.
        fold = fold_of(data, model, rows.metric, trial, secrets.token_hex())
        for kind in model.transformers:
            if kind not in TRANSFORMERS:
                raise InputError(f"There is no transformer {kind!r}. {suggest(kind, TRANSFORMERS)}")
            TRANSFORMERS[kind].check(model, fold)
        learner.check(model, fold)
        verify_on_trial_rows(model, fold)


def _trial_rows(rows: Rows, data: Dataset) -> Array:
    """A few rows, with each class or the extreme targets. CatBoost also needs a feature to vary."""
    live = np.flatnonzero(rows.live)
    needed = [rows.target[live].argmin(), rows.target[live].argmax()]
    if rows.labels:
        needed = np.unique(rows.target[live], return_index=True)[1].tolist()
    for column in data.features.T:
        values = np.nan_to_num(column[live], nan=np.inf)
        if (differs := values != values[0]).any():
            needed.append(differs.argmax())
            break
    return np.union1d(live[needed], live[:: 1 + len(live) // TRIAL_ROWS])


def _size(family: Family) -> int:
    size = math.prod(len(value) for value in family.params.values() if isinstance(value, list))
    if not size:
        raise InputError("A grid in `params` is an empty list. Give it a value, or remove it.")
    return size * (family.draws if any(isinstance(v, dict) for v in family.params.values()) else 1)


def _draw(name: str, span: Params, rng: np.random.Generator) -> float:
    """A random value from the range: a whole number if both ends are."""
    low, high, log = span.get("low"), span.get("high"), span.get("log")
    if (
        not (isinstance(low, int | float) and isinstance(high, int | float))
        or span.keys() - {"low", "high", "log"}
        or low > high
        or (log and low <= 0)
    ):
        raise InputError(
            f"The range of {name!r} is not valid. Write it as {{ low = 0.01, high = 0.3 }}, "
            "and add log = true only if low is above 0."
        )
    whole = isinstance(low, int) and isinstance(high, int)
    top = high + 1 if whole else high
    value = math.exp(rng.uniform(math.log(low), math.log(top))) if log else rng.uniform(low, top)
    return min(high, math.floor(value)) if whole else min(high, max(low, float(f"{value:.3g}")))
