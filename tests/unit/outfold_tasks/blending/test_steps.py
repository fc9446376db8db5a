from dataclasses import replace

import numpy as np
import pytest

from outfold_tasks.blending.records import FitWeights, FoldedProblem, Problem
from outfold_tasks.blending.shortlist import shortlist
from outfold_tasks.blending.steps import fit_weights
from outfold_tasks.metrics.base import Observed
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.splitting.base import SplitKeys
from outfold_tasks.splitting.given import Given

RNG, FOLDS, RMSE = np.random.default_rng(0), np.arange(600) % 3, MetricSpec("rmse")
TARGET = RNG.normal(10, 3, 600)


def weights(predictions, without, **changes):
    problem = Problem(RMSE, predictions, Observed(TARGET, np.ones(600)))
    data = FoldedProblem(problem, Given(FOLDS, SplitKeys(np.ones(600, bool))))
    return fit_weights(replace(FitWeights(RMSE, without, None, 0), **changes), data).methods


def test_weights_come_from_the_rows_that_all_the_folds_may_see():
    experts = TARGET[:, None] + RNG.normal(size=(600, 3)) * (FOLDS[:, None] != np.arange(3))
    assert weights(experts, (0, 2))["free"].weights == pytest.approx([0, 1, 0], abs=1e-6)


def test_a_fold_makes_its_own_shortlist_and_keeps_the_certain_models():
    predictions = TARGET[:, None] + RNG.normal(size=(600, 40))
    predictions[:, 5] = TARGET + 9 * (FOLDS != 0)  # good on the fold alone
    predictions[:, 7] += 50
    equal = weights(predictions, (0,), certain=[7], shortlisted=14)["equal"].weights
    assert np.count_nonzero(equal) == 15
    assert (equal[5], equal[7]) == (0, pytest.approx(1 / 15))


def test_a_shortlist_has_no_model_without_a_share():
    assert shortlist(np.array([0, 0.7, 0, 0.3]), certain=[2], size=4) == [1, 2, 3]


def test_a_monotone_blend_has_no_negative_weight():
    noise = RNG.normal(size=600)
    cancelling = np.column_stack([TARGET + noise, TARGET + 2 * noise])
    assert weights(cancelling, (0,))["mcmc_mean"].weights.min() < -0.5
    assert min(fit.weights.min() for fit in weights(cancelling, (0,), monotone=True).values()) >= 0
