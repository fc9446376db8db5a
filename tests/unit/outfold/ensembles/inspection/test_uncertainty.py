"""Intervals hold the true score 95% of the time."""

import numpy as np
import pytest
from scipy.stats import norm

from outfold.ensembles.inspection.scoring import ScoredRows
from outfold.ensembles.inspection.uncertainty import mean_interval
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec

ROWS, DRAWS = 200, 500
EACH_ROW = np.arange(ROWS)


def covered(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def test_a_mean_of_very_skewed_losses_is_covered():
    samples = np.random.default_rng(0).lognormal(0, 1.5, (DRAWS, ROWS))
    assert covered((mean_interval(x, EACH_ROW) for x in samples), np.exp(1.125)) > 0.91


def test_a_few_large_groups_are_covered():
    rng, groups = np.random.default_rng(0), EACH_ROW % 5
    samples = rng.normal(size=(DRAWS, 5))[:, groups] + rng.normal(size=(DRAWS, ROWS))
    assert 0.93 < covered((mean_interval(x, groups) for x in samples), 0) < 0.98


@pytest.mark.parametrize(("name", "truth"), [("auc", norm.cdf(1.5 / 2**0.5)), ("rmse", 1)])
def test_a_weighted_score_that_is_no_mean_over_rows_is_covered(name, truth):
    rng, metric = np.random.default_rng(0), metric_for(MetricSpec(name, classes=2))

    def interval():
        observed = Observed(1.0 * (rng.random(ROWS) < 0.2), rng.lognormal(0, 0.6, ROWS))
        predicted = rng.normal(size=ROWS) + observed.target * (1.5 if name == "auc" else 1)
        rows = ScoredRows(metric, observed)
        return rows.score_interval(name, rows.influences(predicted, [name])[name])

    assert 0.92 < covered((interval() for _ in range(DRAWS)), truth) < 0.98
