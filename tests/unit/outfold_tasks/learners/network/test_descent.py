import numpy as np
import pytest

from outfold_tasks.learners import LEARNERS
from outfold_tasks.learners.network.perceptron import Pass, Weights
from outfold_tasks.model_spec import ModelSpec
from small_folds import table, train, whole_fold


@pytest.mark.parametrize("activation", ["silu", "relu"])
def test_the_networks_gradient_equals_finite_differences(activation):
    weights = np.random.default_rng(1).exponential(size=600)
    params = {"width": 4, "waves": 1, "frequency": 1, "activation": activation, "eta": 0.03}
    model = ModelSpec("network", "squared", params=params)
    fold = whole_fold(table(weights=weights), model)
    fit = LEARNERS["network"].start(model, fold, fold.features(), 0)
    fit.advance()
    fit.find_gradient(np.arange(600))
    layout, flat = fit.save([]).layout, fit.flat.astype(float)

    def loss(values):
        errors = (
            Pass(layout, Weights(layout, values), fit._training.inputs).outputs[0]
            - fold.objective.labels
        )
        return errors**2 @ fold.objective.weights / 2

    numeric = np.array(
        [(loss(flat + step) - loss(flat - step)) / 4e-4 for step in 2e-4 * np.eye(len(flat))]
    )
    found, wanted = (vars(Weights(layout, own)) for own in (fit.optimiser.gradient, numeric))
    for part in found:
        ours, theirs = (np.concatenate([np.ravel(v) for v in own[part]]) for own in (found, wanted))
        assert ours == pytest.approx(theirs, abs=0.05 * np.abs(theirs).max()), part


def test_a_network_still_learns_with_dropout():
    model = ModelSpec("network", "fair")
    dropped, whole = (
        train(table(), model, rounds=15, params={"dropout": share}).losses[0] for share in (0.2, 0)
    )
    assert dropped != whole
    assert dropped < 1.3 * whole
