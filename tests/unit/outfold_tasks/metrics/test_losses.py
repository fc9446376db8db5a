import numpy as np
import pytest

from outfold_tasks.metrics import losses
from small_folds import MAE

PRIMITIVES = {
    "squared": lambda size: size**2 / 2,
    "huber": lambda size: np.where(size < 1, size**2 / 2, size - 0.5),
    "fair": lambda size: size - 0.5 * np.log1p(size / 0.5),
    "absolute": lambda size: size - 0.15 * np.log1p(size / 0.15),
}


@pytest.mark.parametrize("loss", MAE.losses)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_loss_has_the_gradient_of_its_textbook_form(loss, weighted):
    rng = np.random.default_rng(0)
    residuals = 7 * rng.standard_t(3, 200)
    weights = rng.exponential(size=200) if weighted else np.ones(200)
    weights /= weights.mean()
    gradient, hessian = losses.derivatives(loss, residuals.copy(), weights if weighted else None)
    unit = np.average(np.abs(residuals), weights=weights)
    above, below = (PRIMITIVES[loss](np.abs(residuals + step) / unit) for step in (1e-5, -1e-5))
    ratios = gradient / (weights * (above - below))
    assert ratios == pytest.approx(np.full(200, abs(ratios[0])), rel=1e-4)
    assert hessian.mean() == pytest.approx(1)
    assert gradient == pytest.approx(hessian * residuals)
