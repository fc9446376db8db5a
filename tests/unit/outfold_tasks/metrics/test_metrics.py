import numpy as np
import pytest

from metric_cases import CONVEX, SCORES, case
from outfold_tasks.metrics.base import Observed

EXPOSED = ["mae", "rmse", "quantile:0.9", "poisson", "gamma", "tweedie:1.7"]


@pytest.mark.parametrize("name", SCORES)
def test_scores_agree_with_scikit_learn_with_weights(name):
    metric, observed, (predicted, *_) = case(name)
    predicted = predicted.round(1).clip(0.1) if name == "auc/2" else predicted  # ties
    expected = SCORES[name](observed.target, predicted, sample_weight=observed.weights)
    assert metric.score(predicted, observed) == pytest.approx(expected, rel=1e-10)
    assert metric.as_score(metric.influence(predicted, observed).mean()) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["rmse", "logloss/3", "auc/2"])
def test_influences_give_the_spread_of_the_score_over_samples(name):
    cases = [case(name, models=1, seed=seed) for seed in range(300)]
    ones = [(metric, own, Observed(o.target, np.ones(400))) for metric, o, (own,) in cases]
    losses = [metric.loss(own, observed) for metric, own, observed in ones]
    errors = [metric.influence(own, observed).std() / 20 for metric, own, observed in ones]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(np.std(losses), rel=0.25)


@pytest.mark.parametrize("name", CONVEX)
def test_no_constant_beats_the_best_constant(name):
    metric, observed, _ = case(name, exposed=name in EXPOSED)
    best = metric.constant_predictions(observed)
    for nudge in (-0.03, 0.03):
        other = metric.from_margins(metric.margins(best) + nudge * np.arange(1, 1 + best[0].size))
        assert metric.loss(other, observed) > metric.loss(best, observed)


@pytest.mark.parametrize("name", EXPOSED)
def test_an_exposure_is_an_offset(name):
    metric, observed, (rates, other, _) = case(name, exposed=True)
    expected = SCORES[name](
        observed.target, rates * observed.exposure, sample_weight=observed.weights
    )
    assert metric.score(rates, observed) == pytest.approx(expected)
    plain = metric.per_exposure(observed)
    assert metric.loss(rates, plain) / metric.loss(other, plain) == pytest.approx(
        expected / metric.loss(other, observed)
    )


@pytest.mark.parametrize("name", [name for name in CONVEX if name != "mae"])
def test_a_training_gradient_follows_the_metric(name):
    metric, observed, _ = case(name, rows=60, exposed=name in EXPOSED)
    objective = metric.objective(metric.losses[0], "none", 0, observed)
    outputs = np.random.default_rng(1).normal(0, 0.2, objective.labels.shape)
    gradient, hessian = objective.derivatives(outputs)

    def total(values):
        loss = metric.loss(objective.decoder.predictions(values), observed)
        return loss**2 if name.startswith("rms") else loss

    steps = 1e-6 * np.eye(outputs.size).reshape(-1, *outputs.shape)
    numeric = np.array([total(outputs + step) - total(outputs - step) for step in steps])
    assert np.corrcoef(gradient.ravel(), numeric)[0, 1] > 0.99
    assert (
        np.median(
            np.abs(
                gradient.ravel() / np.linalg.norm(gradient) * np.linalg.norm(numeric) / numeric - 1
            )
        )
        < 0.02
    )
    assert (hessian > 0).all()


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie:1.7", "logloss/2", "logloss/3"])
def test_the_intercept_makes_predictions_add_up(name):
    metric, observed, (*_, biased) = case(name, exposed=name in EXPOSED)
    margins = metric.margins(biased) + 3 * np.arange(1, 1 + biased[0].size)
    predicted = observed.expected(
        metric.from_margins(margins + metric.intercept(margins, observed))
    )
    assert observed.weights @ predicted == pytest.approx(
        metric.labels(observed.target) @ observed.weights
    )


@pytest.mark.parametrize("name", ["quantile:0.9", "poisson", "logloss/2", "rmse"])
def test_a_rows_curvature_grows_with_its_weight(name):
    metric = case(name)[0]
    twins = Observed(np.array([1.0, 1, 0]), np.array([1.0, 3, 1]))
    objective = metric.objective(metric.losses[0], "none", 0, twins)
    gradient, hessian = objective.derivatives(np.full(3, -0.3, np.float32))
    assert (gradient[1], hessian[1]) == pytest.approx((3 * gradient[0], 3 * hessian[0]))


def test_for_rare_counts_the_curvature_adds_up_to_the_events():
    counts = np.random.default_rng(0).poisson(0.05, 20_000).astype(float)
    objective = case("poisson")[0].objective(
        "poisson", "none", 0, Observed(counts, np.ones(20_000))
    )
    assert objective.derivatives(np.zeros(20_000))[1].sum() == pytest.approx(counts.sum(), rel=0.05)


def test_uneven_weights_give_no_spread_to_a_loss_that_is_the_same_in_every_row():
    metric, observed, _ = case("mae")
    assert observed.weights.std() > 0.1
    assert metric.influence(observed.target + 2, observed) == pytest.approx(2)
