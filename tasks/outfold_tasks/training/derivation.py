"""Fitting a model's transformers in a fold, before its learner sees any feature."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from outfold_tasks.features import TRANSFORMERS
from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.fold import Fold
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.recent import Recent

# By kind. Fitting one can take longer than the model itself.
_fitted: defaultdict[str, Recent[tuple[Transformer, Derived]]] = defaultdict(Recent)


def derive(model: ModelSpec, fold: Fold) -> tuple[list[Transformer], Fold]:
    """Also the fold as the learner sees it."""
    transformers, labels = [], hash(fold.objective.labels.tobytes())
    for name, kind in TRANSFORMERS.items():
        if (features := kind.features_for(model, fold)) is None:
            continue
        key, fit = (*fold.key, name, labels, *features), partial(kind.fit, fold, features)
        room = kind.cached_rows // len(fold.index)
        transformer, derived = _fitted[name].get(key, room, fit) if kind.cached_rows else fit()
        transformers.append(transformer)
        fold = _with(fold, derived, key)
    return transformers, fold


def _with(fold: Fold, derived: Derived, key: tuple[object, ...]) -> Fold:
    if derived.offsets is not None:
        fold = replace(fold, objective=replace(fold.objective, offsets=derived.offsets))
    if derived.values is None:
        return fold
    return replace(
        fold,
        key=key,
        all_features=np.hstack([fold.features(), derived.values], dtype=np.float32),
        texts=[bag.take(fold.index) for bag in fold.texts],
        index=np.arange(len(fold.index)),
        levels=fold.levels + (derived.levels or [0] * derived.values.shape[1]),
    )
