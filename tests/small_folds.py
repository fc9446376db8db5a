"""Small datasets, and training one fold of them in this process."""

from dataclasses import replace

import numpy as np

from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.portfolio import choosing
from outfold_tasks.portfolio.base import MetaFeatures
from outfold_tasks.splitting.base import SplitKeys
from outfold_tasks.splitting.forward import Forward
from outfold_tasks.splitting.given import Given
from outfold_tasks.training import steps
from outfold_tasks.training.records import Dataset, Train
from outfold_tasks.values import fingerprint

MAE = metric_for(MetricSpec("mae"))


def dataset(features, target, levels, weights=None, forward=False):
    rows, weights = np.arange(len(target)), np.ones(len(target)) if weights is None else weights
    digest = fingerprint(features.tolist(), target.tolist(), weights.tolist(), forward)
    observed = Observed(target, weights)
    return Dataset(
        features.astype(np.float32),
        levels,
        observed,
        target,
        (Forward if forward else Given)(rows % 3, SplitKeys(weights > 0)),
        rows // 3 % 20,
        digest=digest,
    )


def table(target=None, **options):
    rng = np.random.default_rng(0)
    features = np.column_stack(
        [rng.normal(size=600), rng.integers(0, 60, 600), rng.integers(0, 3, 600)]
    )
    features[::7, 0] = np.nan
    if target is None:
        target = np.exp(np.nan_to_num(features[:, 0]) + features[:, 2] + rng.normal(0, 0.2, 600))
    return dataset(features, target, [0, 60, 3], **options)


def train(data, model, fold=0, seconds=None, **changes):
    return steps.train(Train(replace(model, **changes), MAE.spec, fold, 0, seconds=seconds), data)


def whole_fold(data, model):
    return steps.fold_of(data, model, MAE, np.arange(len(data.features)), "all")


def defaults(target, levels, **shape):
    found = choosing.defaults(replace(MetaFeatures.of(target, levels, MAE), **shape))
    return {candidate.name: candidate.model for candidate in found}
