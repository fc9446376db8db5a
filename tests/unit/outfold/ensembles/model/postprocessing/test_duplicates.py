from types import SimpleNamespace

import numpy as np

from outfold.ensembles.model.postprocessing.duplicates import DuplicateLookup
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec

COPIES = np.arange(300) // 3


class Rows(SimpleNamespace):
    def __len__(self):
        return len(COPIES)


def lookup(seed, shared):
    """`shared` is the spread of what copies have in common, beside noise of 1."""
    rng = np.random.default_rng(seed)
    target = shared * rng.normal(size=100)[COPIES] + rng.normal(size=300)
    rows = Rows(
        has_duplicates=True,
        metric=metric_for(MetricSpec("rmse")),
        winsorised=Observed(target, np.ones(300)),
        splitter=SimpleNamespace(clusters=COPIES),
    )
    batch = SimpleNamespace(features=FeatureRows(COPIES[:, None].astype(np.float32)))
    data = SimpleNamespace(rows=rows, job=SimpleNamespace(is_monotone=False), batch=batch)
    return DuplicateLookup.fit(data, np.zeros(300))


def test_duplicates_are_looked_up_only_where_they_clearly_agree():
    assert sum(bool(lookup(seed, shared=0)) for seed in range(60)) <= 2
    assert all(lookup(seed, shared=2) for seed in range(10))
