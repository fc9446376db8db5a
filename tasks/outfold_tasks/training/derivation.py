"""The features that a model derives in a fold, before its learner sees any."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from outfold_tasks.features.entities import Entity, fit_entities
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.ratios import Ratios, fit_ratios
from outfold_tasks.features.rows import Bag, FeatureRows
from outfold_tasks.features.text import TextScores, fit_text
from outfold_tasks.features.trend import Trend, fit_trend
from outfold_tasks.learners.model import Model
from outfold_tasks.recent import Recent
from outfold_tasks.values import Array

# Models that share a fold share these, which can take longer than the model itself.
_texts: Recent[tuple[TextScores, Array]] = Recent()
_entities: Recent[list[tuple[Entity, Array]]] = Recent()
KEPT_ROWS = 1_000_000


@dataclass(frozen=True)
class Derivation:
    texts: list[TextScores] = field(default_factory=list)
    entities: list[Entity] = field(default_factory=list)
    ratios: Ratios | None = None
    trend: Trend | None = None

    def features(self, rows: FeatureRows) -> Array:
        """[row, feature]: their own, and then those derived."""
        derived = [scores.values(bag) for scores, bag in zip(self.texts, rows.texts, strict=True)]
        derived += [entity.values(rows.matrix) for entity in self.entities]
        if self.ratios:
            derived.append(self.ratios.values(rows.matrix))
        return np.hstack([rows.matrix, *derived]) if derived else rows.matrix

    def offsets(self, rows: FeatureRows) -> Array | np.float32:
        """To add to the learner's outputs."""
        return self.trend.offsets(rows.matrix) if self.trend else np.float32(0)


@dataclass(frozen=True)
class Derived:
    derivation: Derivation
    fold: Fold  # as the learner sees it
    sources: list[int]  # for each of that fold's features, the table's feature behind it


def derive(model: Model, fold: Fold, texts: list[Bag]) -> Derived:
    """`texts` are the whole table's."""
    key, room = (*fold.key, hash(fold.objective.labels.tobytes())), KEPT_ROWS // len(fold.index)
    blocks, levels, sources = [], list(fold.levels), list(range(len(fold.levels)))
    scores, entities = [], []

    def add(values: Array, behind: list[int], first_levels: int = 0) -> None:
        blocks.append(values)
        levels.extend([first_levels, *[0] * values.shape[1]][: values.shape[1]])
        sources.extend(behind)

    for bag in texts:
        own, values = _texts.get((*key, bag.feature), room, partial(fit_text, bag, fold))
        scores.append(own)
        add(values, [bag.feature] * values.shape[1])
    if columns := model.entities:
        for entity, values in _entities.get(
            (*key, *columns), room, lambda: fit_entities(fold, columns)
        ):
            entities.append(entity)
            behind = [entity.column] * (values.shape[1] - len(entity.varying)) + entity.varying
            add(values, behind, first_levels=len(entity.keys))
    ratios = fit_ratios(fold) if model.ratios else None
    if ratios:
        add(ratios.values(fold.features()), ratios.sources)
    if blocks:
        fold = replace(
            fold,
            key=(*key, str(model.entities), model.ratios),
            all_features=np.hstack([fold.features(), *blocks]),
            index=np.arange(len(fold.index)),
            levels=levels,
        )
    trend = None if model.trend is None else fit_trend(fold, model.trend, alone=model.layer)
    if trend:
        fold = replace(
            fold, objective=replace(fold.objective, offsets=trend.offsets(fold.features()))
        )
    return Derived(Derivation(scores, entities, ratios, trend), fold, sources)
