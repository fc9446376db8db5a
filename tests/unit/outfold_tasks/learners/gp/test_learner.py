import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners.gp import kernel
from outfold_tasks.learners.gp.neighbourhoods import find_neighbourhoods
from outfold_tasks.model_spec import ModelSpec
from small_folds import dataset, defaults, train

GP = ModelSpec("gp", "fair")


def ripples(rows):
    """Two columns of five matter. Also the target without its noise."""
    rng = np.random.default_rng(0)
    features = rng.random((rows, 5))
    truth = np.sin(9 * features[:, 0] + 7 * features[:, 1])
    return dataset(features, truth + rng.normal(0, 0.1, rows), [0] * 5), truth


def test_the_likelihoods_slope_equals_finite_differences():
    rng = np.random.default_rng(0)
    inputs, values, weights = (
        rng.normal(size=(40, 3)),
        rng.normal(size=(40, 2)),
        0.5 + rng.random(40),
    )

    def likelihood(logs):
        distances = cdist(*[inputs * np.exp(logs[:3])] * 2)
        shape = (1 + distances) * np.exp(-distances) + kernel.MIN_NOISE * np.eye(40)
        covariance = np.exp(logs[3]) * shape + np.diag(np.exp(logs[4]) / weights)
        return multivariate_normal(cov=covariance).logpdf(values.T).sum()

    logs = rng.normal(size=5)
    numeric = [(likelihood(logs + h) - likelihood(logs - h)) / 2e-5 for h in 1e-5 * np.eye(5)]
    gradient = kernel.likelihood_gradient(inputs * np.exp(logs[:3]), values, weights, *logs[3:])
    assert gradient == pytest.approx(numeric, rel=1e-5)


@pytest.mark.parametrize(("rows", "cells"), [(600, 1), (4500, 8)])
def test_it_follows_a_smooth_surface_more_closely_than_trees(rows, cells):
    data, truth = ripples(rows)
    ours, trees = (train(data, m) for m in (GP, defaults(truth, [0] * 5)["xgb-depth6"]))
    errors = [np.abs(it.held_out(it.kept[-1]) - truth[::3]).mean() for it in (ours, trees)]
    assert errors[0] < min(0.06, errors[1] / 2)
    saved = ours.model.loaded(1).learned.outputs.__self__
    assert len(saved.heights) == cells
    assert saved.scales[:2].min() > 5 * saved.scales[2:].max()


def test_a_rows_prediction_does_not_depend_on_the_others():
    data, _ = ripples(3000)
    model, rows = train(data, GP).model.loaded(1), FeatureRows(data.features)
    alone = [model.predict(rows.take([row]))[0] for row in range(0, 3000, 100)]
    assert alone == pytest.approx(model.predict(rows)[::100], abs=1e-6)


@pytest.mark.parametrize("rows", [3, 5, 401, 2000])
def test_each_anchor_is_the_mean_of_at_least_three_rows(rows):
    points = np.random.default_rng(0).normal(size=(rows, 4)).astype(np.float32)
    places, owners = find_neighbourhoods(points)
    assert np.bincount(owners).min() >= 3
    means = [points[owners == anchor].mean(0) for anchor in range(len(places.anchors))]
    assert places.anchors == pytest.approx(np.array(means), abs=1e-6)
    assert cdist(points, places.anchors).min() > 1e-3


def test_thousands_of_equal_rows_are_no_trouble():
    features = (np.arange(6000) // 3 % 2)[:, None]
    target = features[:, 0] + np.random.default_rng(0).normal(0, 0.1, 6000)
    predicted = train(dataset(features, target, [0]), GP).held_out(1)
    assert predicted == pytest.approx(features[::3, 0], abs=0.03)


@pytest.mark.parametrize(
    ("rows", "columns", "tried"), [(50_000, 60, True), (50_001, 5, False), (10_000, 500, False)]
)
def test_it_is_not_tried_on_a_long_or_a_wide_table(rows, columns, tried):
    assert ("gp" in defaults(np.arange(float(rows)), [0] * columns)) == tried
