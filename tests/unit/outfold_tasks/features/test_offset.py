from dataclasses import replace

import numpy as np
import pytest

from outfold_tasks.features.offset import Offset
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.links import logistic, logit
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training import steps
from outfold_tasks.training.records import Train
from small_folds import dataset

BINARY = MetricSpec("logloss", classes=2)
AMOUNTS = [MetricSpec("mae"), MetricSpec("rmse"), MetricSpec("quantile", 0.8)]
DEVIANCES = [MetricSpec("poisson"), MetricSpec("gamma"), MetricSpec("tweedie", 1.5)]


def as_learned(spec, offsets, observed):
    offset = Offset(spec, feature=0).fitted(offsets, observed)
    return offset, offset.removed(offsets, observed)


@pytest.mark.parametrize("spec", [*AMOUNTS, *DEVIANCES, MetricSpec("rmsle")], ids=str)
def test_the_learners_loss_is_that_of_the_corrected_predictions(spec):
    rng, metric = np.random.default_rng(0), metric_for(spec)
    offsets, target, weights, exposure = rng.uniform(1, 3, (4, 200))
    observed = Observed(target, weights, exposure if metric.degree is not None else None)
    offset, learned = as_learned(spec, offsets, observed)
    predicted = rng.uniform(3, 5, 200)
    assert not metric.outside_domain(learned.target).any()
    assert metric.loss(predicted, learned) == pytest.approx(
        metric.loss(offset.restored(offsets, predicted), observed)
    )


def test_the_learners_share_of_a_class_gives_the_true_chances_back():
    offsets = np.array([0.001, 0.05, 0.5, 0.98])
    truth = logistic(logit(offsets) - 1.3)
    observed = Observed(np.repeat([0.0, 1.0], 4), np.append(1 - truth, truth))
    offset, learned = as_learned(BINARY, np.tile(offsets, 2), observed)
    shares = learned.weights[4:] / (learned.weights[:4] + learned.weights[4:])
    assert shares == pytest.approx(np.full(4, truth.mean()))
    assert offset.restored(offsets, shares) == pytest.approx(truth)


def test_a_target_that_is_never_negative_is_never_predicted_so():
    offset, _ = as_learned(
        AMOUNTS[0], np.array([5.0, 9.0]), Observed(np.array([1.0, 5]), np.ones(2))
    )
    assert offset.restored(np.array([1.0, 20]), np.ones(2)).tolist() == [0, 16]


@pytest.mark.parametrize(
    ("learner", "spec"),
    [("xgboost", AMOUNTS[1]), ("xgboost", BINARY), *((name, DEVIANCES[0]) for name in LEARNERS)],
    ids=str,
)
def test_each_learner_improves_on_the_offset_and_follows_it_past_trainings_range(learner, spec):
    rng, metric = np.random.default_rng(0), metric_for(spec)
    x, margins = rng.integers(0, 2, 900), rng.normal(size=900)
    means = metric.from_margins(margins + 2 * x - 1)
    draws = {"rmse": rng.normal(means), "poisson": rng.poisson(np.abs(means))}
    target = draws.get(spec.name, rng.random(900) < means).astype(float)
    data = dataset(np.column_stack([x, metric.from_margins(margins)]), target, [0, 0])
    data = replace(data, offset=Offset(spec, feature=1))
    model = LEARNERS[learner].completed(ModelSpec(learner, max_rounds=30), metric)
    trained = steps.train(Train(model, spec, 0, 0, alone=True), data)

    (rounds,), held = trained.kept, data.observed.take(slice(None, None, 3))
    loss, loaded = metric.loss(trained.held_out(rounds), held), trained.model.loaded(rounds)
    assert loss == pytest.approx(trained.losses.min())
    assert loss < 0.95 * metric.loss(data.features[::3, 1], held)
    saved = loaded.predict(FeatureRows(data.features[::3]))
    assert saved == pytest.approx(trained.held_out(rounds), rel=1e-4, abs=1e-4)
    far = np.column_stack([[0, 0], metric.from_margins(np.array([-6.0, -8.0]))])
    step = np.diff(metric.margins(loaded.predict(FeatureRows(far.astype(np.float32)))))
    assert step == pytest.approx(-2, abs=0.5)
