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


def derive(model: Model, fold: Fold, texts: list[Bag]) -> tuple[Derivation, Fold]:
    """Also the fold as the learner sees it. `texts` are the whole table's."""
    key, room = (*fold.key, hash(fold.objective.labels.tobytes())), KEPT_ROWS // len(fold.index)
    scores = [_texts.get((*key, bag.feature), room, partial(fit_text, bag, fold)) for bag in texts]
    entities = []
    if columns := model.entities:
        entities = _entities.get((*key, *columns), room, partial(fit_entities, fold, columns))
    ratios = fit_ratios(fold) if model.ratios else None
    blocks = [own for _, own in scores] + [own for _, own in entities]
    blocks += [ratios.values(fold.features())] if ratios else []
    levels = fold.levels + [0] * sum(own.shape[1] for _, own in scores)
    for entity, values in entities:
        levels += [len(entity.keys), *[0] * (values.shape[1] - 1)]
    levels += [0] * (len(ratios.pairs) if ratios else 0)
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
    return Derivation([own for own, _ in scores], [own for own, _ in entities], ratios, trend), fold
