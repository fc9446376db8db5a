"""What the other rows of the same person, shop or product say about a row.

A training row's statistics come from the other slices of the fold, so they never hold its own target.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.additive import backfit
from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.categories import contrast
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.history import History, fit_history
from outfold_tasks.features.network_inputs import fit_inputs
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.values import Array

MAX_VARYING = 6
LINEAR_ROWS = 20_000
PRIOR_ROWS = 1.0  # with no effect, added to each entity's own


@dataclass(frozen=True)
class Entity:
    column: int
    keys: Array  # sorted
    # [key, statistic], and last for any other. It ends with the means of `varying`.
    statistics: Array
    varying: list[int]  # the features that matter most, of those that change within an entity
    history: History | None

    def values(self, features: Array) -> Array:
        places = _places(self.keys, features[:, self.column])
        near = [self.history.values(_codes(places, self.keys), features)] if self.history else []
        return self.beside(features, places, self.statistics[places], near)

    def beside(self, features: Array, places: Array, statistics: Array, near: list[Array]) -> Array:
        """[row, value]: the entity as a category, its statistics, and how the row differs from it."""
        count = statistics.shape[1] - len(self.varying)
        gaps = features[:, self.varying] - statistics[:, count:]
        return np.column_stack(
            [_codes(places, self.keys), statistics[:, :count], *near, gaps]
        ).astype(np.float32)


@dataclass(frozen=True)
class EntityStatistics(Transformer):
    slow_import = "outfold_tasks.features.expander"

    remembers = "each entity's past targets"

    entities: list[Entity]

    @classmethod
    def check(cls, model: ModelSpec, trial: Fold) -> None:
        if not model.transformers["entities"]:
            raise InputError('`entities` needs a column, as in entities = ["shop"]. Name one.')

    @classmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]:
        fitted, levels = _fit_entities(fold, features), []
        for entity, values in fitted:
            levels += [len(entity.keys), *[0] * (values.shape[1] - 1)]
        derived = Derived(np.hstack([values for _, values in fitted]), levels)
        return cls([entity for entity, _ in fitted]), derived

    def transform(self, rows: FeatureRows) -> FeatureRows:
        return rows.with_features(*(entity.values(rows.matrix) for entity in self.entities))


def _fit_entities(fold: Fold, columns: list[int]) -> list[tuple[Entity, Array]]:
    """Each column's statistics, and their values for the training rows."""
    features = fold.features()
    keys = [np.unique(values[~np.isnan(values)]) for values in features[:, columns].T]
    places = [_places(key, features[:, column]) for key, column in zip(keys, columns, strict=True)]
    labels = contrast(places[0], fold)
    effects = _linear_effects(fold, labels, columns)
    residuals = labels - effects.sum(1)
    varying = [_varying(effects, place, fold.levels) for place in places]
    by_label = [np.lexsort((labels, place)) for place in places]

    def tables(weights: Array) -> list[Array]:
        """From the rows that have weight."""
        by_column = []
        for at, effect in enumerate(backfit(places, residuals[:, None], weights, PRIOR_ROWS)[0]):
            place, size = places[at], len(keys[at]) + 1
            means = [_mean(place, v, weights, size) for v in (labels, *features[:, varying[at]].T)]
            order = by_label[at][weights[by_label[at]] > 0]
            counts = np.bincount(place[order], minlength=size)
            spread = _order_statistics(labels[order], counts)
            table = np.column_stack([np.resize(effect, size), counts, *spread, *means])
            table[-1] = [0, 0, *[np.nan] * (table.shape[1] - 2)]
            by_column.append(table.astype(np.float32))
        return by_column

    whole = tables(fold.weights)
    honest = [table[place] for table, place in zip(whole, places, strict=True)]
    for number in np.unique(fold.slices):
        inside = fold.slices == number
        for values, table, place in zip(
            honest, tables(fold.weights * ~inside), places, strict=True
        ):
            values[inside] = table[place[inside]]
    fitted, outcomes = [], np.column_stack([labels, residuals])
    for at, column in enumerate(columns):
        codes = _codes(places[at], keys[at])
        ordered = fit_history(codes, features, fold.levels, outcomes, fold.slices)
        history, near = (ordered[0], [ordered[1]]) if ordered else (None, [])
        entity = Entity(column, keys[at], whole[at], varying[at], history)
        fitted.append((entity, entity.beside(features, places[at], honest[at], near)))
    return fitted


def _codes(places: Array, keys: Array) -> Array:
    return np.where(places < len(keys), places, np.nan)


def _places(keys: Array, values: Array) -> Array:
    places = np.searchsorted(keys, values)
    return np.where(np.append(keys, np.nan)[places] == values, places, len(keys))


def _linear_effects(fold: Fold, labels: Array, columns: list[int]) -> Array:
    """[row, feature] in a ridge regression on the features that describe rows, not entities."""
    from outfold_tasks.features.expander import Expander  # imports numba

    features, effects = fold.features(), np.zeros((len(labels), len(fold.levels)), np.float32)
    linear = fit_inputs(fold, waves=0, straight=False)
    large = [at for at, expansion in enumerate(linear.expansions) if expansion.means is not None]
    used = ~np.isin(linear.sources, [*columns, *large])
    sample = slice(None, None, 1 + len(linear.rows) // LINEAR_ROWS)
    inputs = linear.inputs[sample][:, used].astype(float)
    inputs -= inputs.mean(0)
    gram = inputs.T @ inputs + 30 * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(gram, inputs.T @ labels[linear.rows[sample]])
    for at in np.unique(linear.sources[used]):
        expanded = Expander([linear.expansions[at]]).inputs(features[:, at, None])
        effects[:, at] = expanded @ slopes[linear.sources[used] == at]
    return np.asarray(effects - effects.mean(0))


def _varying(effects: Array, places: Array, levels: list[int]) -> list[int]:
    counts = np.bincount(places).clip(1)
    within = [
        (effect - (np.bincount(places, effect) / counts)[places]).var() for effect in effects.T
    ]
    ranked = np.argsort(within, kind="stable")[::-1].tolist()
    return [at for at in ranked if levels[at] <= 2 and within[at] > 1e-9][:MAX_VARYING]


def _mean(places: Array, values: Array, weights: Array, size: int) -> Array:
    weights = weights * ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(places, weights * np.nan_to_num(values), size) / np.bincount(
            places, weights, size
        )


def _order_statistics(labels: Array, counts: Array) -> list[Array]:
    """The median and the quartiles, from labels that are sorted within each entity."""
    starts, padded = np.cumsum(counts) - counts, np.append(labels, np.nan)

    def at(ranks: Array) -> Array:
        return np.asarray(padded[np.where(counts > 0, starts + ranks, -1)])

    last = counts - 1
    return [(at(last // 2) + at(counts // 2)) / 2, at(last // 4), at(last - last // 4)]
