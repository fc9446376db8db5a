import numpy as np
import pytest

from outfold.ensembles.blending.scores import HitRate
from outfold.ensembles.model.postprocessing.quantiles import QuantileCalibration
from outfold_tasks.metrics.base import Observed

LEVELS = (0.1, 0.5, 0.9)


def too_narrow(seed, rows=40_000):
    """Targets of two scales, and crossing predictions of half the right spread."""
    rng = np.random.default_rng(seed)
    scales = rng.choice([1.0, 30.0], rows)
    predicted = scales[:, None] * ([-0.6, 0, 0.6] + 0.3 * rng.normal(size=(rows, 3)))
    return scales, predicted, scales * rng.normal(size=rows)


def test_shifts_by_the_spread_hold_for_small_and_large_rows():
    _, predicted, target = too_narrow(0)
    fitted = QuantileCalibration.calibrate(
        LEVELS, predicted, Observed(target, np.ones(len(target))), min_unit=0.01
    )
    scales, predicted, target = too_narrow(1)
    adjusted = fitted.adjusted(predicted)
    assert (np.diff(adjusted) >= 0).all()
    for rows in (scales == 1, scales == 30):
        assert (target[rows, None] <= adjusted[rows]).mean(0) == pytest.approx(LEVELS, abs=0.015)


def test_hit_rates_are_weighted():
    scales, predicted, target = too_narrow(0)
    weights = np.where(scales == 1, 9.0, 1.0)
    fitted = QuantileCalibration.calibrate(LEVELS, predicted, Observed(target, weights), None)
    hits = target[:, None] <= fitted.adjusted(predicted)
    assert np.average(hits, 0, weights) == pytest.approx(LEVELS, abs=0.005)


def test_shifts_neither_cross_quantiles_nor_pass_the_least_target():
    adjusted = QuantileCalibration([2, 0, -3], least=0.0).adjusted(np.array([[1.0, 1.5, 2]]))
    assert adjusted.tolist() == [[0, 1.5, 3]]


@pytest.mark.parametrize(
    ("rate", "tied", "reach", "is_off"),
    [
        (0.19, 0, 0.02, True),
        (0.05, 0, 0.02, True),
        (0.19, 0, 0.1, False),
        (0.11, 0, 0.001, False),
        (0.6, 0.55, 0.02, False),
    ],
)
def test_a_hit_rate_is_off_only_beyond_chance_and_ties(rate, tied, reach, is_off):
    assert HitRate(0.1, rate, tied, (rate - reach, rate + reach)).is_off == is_off
