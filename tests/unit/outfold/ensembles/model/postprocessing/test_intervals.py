import numpy as np
import pytest

from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.postprocessing.base import Prediction
from outfold.ensembles.model.postprocessing.intervals import PredictionIntervals
from outfold_tasks.metrics.base import Observed


def bounds(level, target, expected=None, weights=None, new=(0.0,)):
    ones = np.ones(len(target))
    observed = Observed(target, ones if weights is None else weights)
    fitted = PredictionIntervals.calibrate(
        level, 0 * ones if expected is None else expected, ones, observed
    )
    return fitted.apply(Prediction(np.array(new)), Batch(len(new))).bounds


@pytest.mark.parametrize(
    ("level", "rows"), [(0.9, 19), (0.9, 50), (0.8, 23), (0.99, 199), (0.5, 8)]
)
def test_on_few_rows_a_new_target_falls_inside_at_least_as_often_as_was_asked(level, rows):
    errors = np.random.default_rng(0).uniform(-0.5, 0.5, (1500, rows))
    chances = [np.ptp(bounds(level, sample)) for sample in errors]
    assert level - 0.004 < np.mean(chances) < level + 1.5 / rows + 0.01


def test_each_band_of_predictions_gets_its_own_width():
    rng = np.random.default_rng(0)
    expected = rng.choice([-10.0, 10.0], 8000)
    target = expected + rng.normal(0, np.where(expected > 0, 3, 1))
    low, high = bounds(0.9, target, expected, new=(-10.0, 10.0))
    assert (high - low) / 2 == pytest.approx([1.645, 3 * 1.645], rel=0.06)


def test_heavy_rows_decide_the_width():
    rng, heavy = np.random.default_rng(0), np.arange(4000) % 2 == 0
    target = rng.normal(0, np.where(heavy, 1, 10))
    assert bounds(0.9, target, weights=np.where(heavy, 999.0, 1))[1] == pytest.approx(1.645, 0.08)


def test_where_0_is_common_the_interval_starts_there_and_misses_only_above():
    target = np.where(np.arange(1000) % 2, 0, np.arange(1000.0))
    low, high = bounds(0.9, target, np.full(1000, 250.0), new=(250.0,))
    assert (low[0], np.mean(target <= high[0])) == pytest.approx((0, 0.9), abs=0.003)
